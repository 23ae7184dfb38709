// Cuts the ordinals of one argument into bins, for the plot and for counting special inputs apart.
#pragma once

#include <algorithm>
#include <vector>

#include "sweep/number_line.hpp"

namespace ulpcheck::sweep {

// A pair of inputs is of the later of its two kinds.
enum class InputKind { kNormal, kSubnormal, kZero, kInfinite, kQuietNan, kSignallingNan };
constexpr int kInputKinds = 6;

class Bins {
 public:
  // Bins start at `starts`, and wherever the kind of input changes.
  Bins(const NumberLine& line, std::vector<Ordinal> starts);

  int size() const { return static_cast<int>(starts_.size()); }
  int find(Ordinal ordinal) const {
    return std::ranges::upper_bound(starts_, ordinal) - starts_.begin() - 1;
  }
  Ordinal first(int bin) const { return starts_[bin]; }
  Ordinal last(int bin) const { return bin + 1 < size() ? starts_[bin + 1] - 1 : last_; }
  InputKind kind(int bin) const { return kinds_[bin]; }

 private:
  std::vector<Ordinal> starts_;
  std::vector<InputKind> kinds_;
  Ordinal last_;
};

}  // namespace ulpcheck::sweep
