// Has the engine judge the results of a batch.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "engine/compare.hpp"

namespace ulpcheck::sweep {

// Of a reference's fraction of a ULP. It stands for any smaller amount too.
constexpr double kLastBit = 0x1p-43;

// What the function and its reference gave, in contiguous arrays.
struct Results {
  int count;
  const std::byte* actual;
  const double* expected;
  // If not null, `expected` is cut toward zero, and each true value lies this share of a ULP
  // beyond.
  const double* fractions = nullptr;
  // The relative error that `expected` may have, beside an absolute one of kLeastReference.
  double slack = 0;
  bool may_dwarf_references = false;  // Whether a result may be over 2^52 times its reference.
};

struct Verdicts {
  std::vector<std::uint8_t> failed;  // For each lane, and then zeros up to a whole block more.
  Tally tally;
};

class Judge {
 public:
  // The request has the rule, scalar bounds, the format under test, and the type of `actual`.
  Judge(const Request& request, const Kernels& kernels);

  const Format& stored() const { return *request_.actual.format; }
  const Format& format() const { return *request_.format; }
  bool uses_bits() const { return uses_bits_; }

  // A finite result below so many ULPs from a reference other than zero surely passes. So does one
  // that equals its reference, or is NaN as that is. Zero if the rule promises no such thing.
  double sure_ulps() const { return sure_ulps_; }
  double sure_ulps_if_normal() const { return sure_ulps_if_normal_; }  // If the reference is.

  // If the rule is just a number of ULPs, both ways, that number.
  std::optional<double> only_ulps() const;

  // For a rule that uses_bits(), `right` has a byte for each lane: whether the result is the
  // rounded reference, bit for bit.
  Verdicts judge(const Results& results, const std::uint8_t* right) const;

  // The lanes whose verdict the slack of the reference could change.
  std::vector<int> doubts(const Results& results, const std::uint8_t* right,
                          const Verdicts& verdicts) const;

 private:
  std::vector<double> decoded(const Results& results) const;
  Verdicts run(Request request, int count) const;
  Verdicts judge_with_fractions(const Results& results, const std::uint8_t* right) const;

  Request request_;
  const Kernels& kernels_;
  bool uses_bits_;
  double sure_ulps_, sure_ulps_if_normal_;
};

}  // namespace ulpcheck::sweep
