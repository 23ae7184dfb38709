// The codes of a float format in order of value. A code's place in that order is its ordinal. The
// NaNs lie at the two ends, by their sign, and -0 comes just before +0.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "kernels/kernels.hpp"

namespace ulpcheck::sweep {

using Ordinal = std::uint64_t;

class NumberLine {
 public:
  NumberLine(const Format& format, const Kernels& kernels);

  const Format& format() const { return format_; }
  Ordinal last() const { return last_; }

  // A function from ordinal to code. It holds copies, which a loop can keep in registers.
  auto coder() const {
    const std::uint16_t* table = codes_.empty() ? nullptr : codes_.data();
    return [table, last = last_, shift = unused_bits_](Ordinal ordinal) -> std::uint64_t {
      const Ordinal half = last / 2 + 1;
      return table ? table[ordinal] : (ordinal >= half ? ordinal - half : last - ordinal) << shift;
    };
  }
  std::uint64_t code(Ordinal ordinal) const { return coder()(ordinal); }
  double value(Ordinal ordinal) const;

  // Stores the codes of `count` consecutive ordinals.
  void write_run(Ordinal first, int count, std::byte* codes) const;

  // The lowest ordinal whose value is at least `x`, or with `above` more than it. Beyond the
  // largest value that is the first positive NaN, or last() + 1 if there is none.
  Ordinal first_from(double x, bool above) const;

 private:
  const Format& format_;
  const Kernels& kernels_;
  int unused_bits_ = 0;  // tfloat32 is stored as a float32 that ends in zeros.
  Ordinal last_;
  std::vector<std::uint16_t> codes_;  // By ordinal, for formats of up to 16 bits.
  std::vector<double> values_;
};

}  // namespace ulpcheck::sweep
