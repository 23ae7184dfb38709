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
};

Rule ulp_rule(double n, double lower, Underflow underflow, bool equal_nan);
Rule abs_error_rule(Tensor bounds, double lower_bound, double normal_divisor, Underflow underflow,
                    bool equal_nan);
Rule close_rule(double rtol, double atol, bool equal_nan);
Rule within_rule(double bound, std::optional<Integer> wrap, bool equal_nan);
Rule within_rule(Tensor bound, std::optional<Integer> wrap, bool equal_nan);
Rule exact_rule(bool bitwise, bool equal_nan);
Rule joined_rule(Rule::Join join, std::vector<Rule> members);

// The argument that holds a rule's tensor of bounds, for messages.
const char* bounds_name(const Rule& rule);

}  // namespace ulpcheck
