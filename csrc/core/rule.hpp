// Rules as values. The functions that make them refuse invalid arguments.
// docs/rules.md defines the arithmetic, and kernels/judge.hpp carries it out.
#pragma once

#include <optional>
#include <vector>

#include "core/integer.hpp"
#include "core/tensor.hpp"
#include "kernels/kernels.hpp"

namespace ulpcheck {

struct Rule {
  enum class Join { kNone, kAny, kAll };

  // A joined rule has only these two fields.
  Join join = Join::kNone;
  std::vector<Rule> members;

  Tolerance tolerance;
  std::optional<Tensor> bounds;
  Integer wrap = 0;  // The period of integers that wrap round, or 0.
  bool bitwise = false;

  // A test of the whole tensor, on top of that of each element. `bounds` holds the standard
  // deviations of kScatter.
  enum class Whole { kNone, kDotProduct, kScatter, kCorrelation, kCosine, kRelativeNorm };
  Whole whole = Whole::kNone;
  double limit = 0;
  const Format* output = nullptr;  // For kScatter: half its ULP is not counted as error.
};

Rule ulp_rule(double n, double lower, Underflow underflow, bool equal_nan);
Rule abs_error_rule(Tensor bounds, double lower_bound, double normal_divisor, Underflow underflow,
                    bool equal_nan);
Rule close_rule(double rtol, double atol, bool equal_nan);
Rule within_rule(double bound, std::optional<Integer> wrap, bool equal_nan);
Rule within_rule(Tensor bound, std::optional<Integer> wrap, bool equal_nan);
Rule exact_rule(bool bitwise, bool equal_nan);
Rule joined_rule(Rule::Join join, std::vector<Rule> members);

// Any mode of TOSA but ULP and EXACT, which the rules above express.
Rule tosa_rule(Formula formula, std::optional<Tensor> bounds, const TosaParameters& parameters);

// `s` is the number of TOSA's test set. A limit of zero stands for its default, from `ksb`.
Rule dot_product_rule(Tensor bounds, double ksb, std::int64_t s, double abs_bound,
                      double variance_error_bound);
Rule reduce_product_rule(double n, std::optional<Tensor> bounds);
Rule max_relative_rule(double max, double scale, double ulp_bound);

// Elements pass these if both sides are finite, or are the same infinity or NaN.
Rule moment_rule(Rule::Whole whole, double limit, bool equal_nan);
Rule scatter_rule(Tensor deviations, const Format& output);

// The parts of a rule that test the whole tensor.
std::vector<const Rule*> whole_tests(const Rule& rule);

// The argument that holds a rule's tensor of bounds, for messages.
const char* bounds_name(const Rule& rule);

}  // namespace ulpcheck
