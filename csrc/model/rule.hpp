// Rules as values, and factories that validate their arguments. docs/rules.md defines the
// arithmetic; kernels/rules.hpp and kernels/tosa.hpp implement it.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "model/format.hpp"
#include "model/integer.hpp"
#include "model/parameters.hpp"

namespace ulpcheck {

// A rule holds no tensor. Each single rule that has_bounds() takes one slot of Request::bounds, in
// the order in which the rules are written.
struct Rule {
  enum class Join { kNone, kAny, kAll, kSum };  // With kSum, the members' allowances add.

  // A joined rule uses only these two fields. A rule that is not joined is called single.
  Join join = Join::kNone;
  std::vector<Rule> members;

  RuleParams params;
  TosaParameters tosa;  // Read only by the formulas of TOSA.
  Integer wrap = 0;     // The period of integers that wrap round, or 0.
  bool bitwise = false;

  // A test of the whole tensor, on top of that of each element. The bounds of kScatter are the
  // standard deviations of the errors.
  enum class WholeTensor {
    kNone,
    kDotProduct,
    kScatter,
    kCorrelation,
    kCosine,
    kRelativeNorm,
    kKlDivergence
  };
  WholeTensor whole = WholeTensor::kNone;
  double limit = 0;
  std::optional<int> axis;      // Set if each row along it is tested by itself.
  std::optional<double> floor;  // The least RMS that a row's reference counts as having.

  // For kScatter, whose `limit` multiplies chi_squared_limit(). Half a ULP of `output`, or if that
  // is null of the format under test, is not counted as error. The correlations are for the whole
  // tensor and then for each of its Groups, and the last stands for any that are left.
  const Format* output = nullptr;
  std::shared_ptr<const std::vector<double>> correlations;
};

Rule ulp_rule(double n, double lower, Underflow underflow, bool equal_nan);
Rule abs_error_rule(double lower_bound, double normal_divisor, Underflow underflow, bool equal_nan);
Rule close_rule(double rtol, double atol, bool equal_nan);
// With no `bound`, each element has its own.
Rule within_rule(std::optional<double> bound, std::optional<Integer> wrap, bool equal_nan);
Rule exact_rule(bool bitwise, bool equal_nan);
Rule joined_rule(Rule::Join join, std::vector<Rule> members);

// Any mode of TOSA but ULP and EXACT, which ulp_rule and exact_rule express.
Rule tosa_rule(Formula formula, const TosaParameters& parameters = {});

// `s` is the number of TOSA's test set. A limit of zero stands for its default, from `ksb`.
Rule dot_product_rule(double ksb, std::int64_t s, double abs_bound, double variance_error_bound);
Rule reduce_product_rule(double n, bool has_bounds);
Rule max_relative_rule(double max, double scale, double ulp_bound);

// Whole-tensor rules. An element passes if both sides are finite, or are the same infinity or NaN.
Rule moment_rule(Rule::WholeTensor whole, double limit, bool equal_nan,
                 std::optional<int> axis = {}, std::optional<double> floor = {});
Rule scatter_rule(const Format* output, double limit, std::vector<double> correlations);

// The single rules within `rule` that test the whole tensor.
std::vector<const Rule*> whole_tensor_rules(const Rule& rule);

// Whether Join::kSum occurs within `rule`.
bool adds_allowances(const Rule& rule);

// Whether a whole-tensor test fails an output of all zeros against any non-zero reference.
bool rejects_zero_output(const Rule& rule);

inline bool has_bounds(const Rule& rule) {
  return reads_bounds(rule.params.formula) || rule.whole == Rule::WholeTensor::kScatter;
}

// The argument that holds a rule's tensor of bounds, for messages.
const char* bounds_name(const Rule& rule);

// Throws InvalidType if the rule's bounds are complex.
void require_real_bounds(const Rule& rule, bool are_complex);

inline bool is_tosa(const RuleParams& params) { return params.formula >= kFirstTosaFormula; }

// Whether the rule compares |actual - expected| with a limit. Other rules test an interval round
// the reference, whose ends are rounded and are clipped to the format's range.
inline bool limits_the_difference(const RuleParams& params) {
  return params.formula == Formula::kClose || params.formula == Formula::kPerElement;
}

}  // namespace ulpcheck
