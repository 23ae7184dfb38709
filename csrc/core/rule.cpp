#include "core/rule.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/errors.hpp"
#include "core/fp_mode.hpp"

namespace ulpcheck {
namespace {

// Rules are evaluated by recursion, with a block of scratch space for each level.
constexpr int kMaxDepth = 32;

// A host that flushes would take a subnormal tolerance, of either sign, for zero.
double checked_tolerance(const char* name, double value) {
  return in_default_fp_mode([=] {
    if (!(value >= 0)) {
      throw InvalidValue(sentence(name, " must be zero or positive, but got ", value));
    }
    return value + 0.0;  // Turns -0 into 0.
  });
}

Rule single_rule(Formula formula, bool equal_nan) {
  Rule rule;
  rule.tolerance.formula = formula;
  rule.tolerance.equal_nan = equal_nan;
  return rule;
}

void set_bounds(Rule& rule, Tensor bounds) {
  if (bounds.complex) {
    throw InvalidType(
        sentence(bounds_name(rule), " must be real, but got complex numbers; pass their abs()"));
  }
  rule.bounds = std::move(bounds);
}

void set_wrap(Rule& rule, std::optional<Integer> wrap) {
  if (wrap && *wrap < 1) {
    throw InvalidValue(sentence("Within: wrap must be a positive period, such as 256 for 8 bits, ",
                                "but got ", static_cast<double>(*wrap)));
  }
  rule.wrap = wrap.value_or(0);
}

int depth(const Rule& rule) {
  int deepest = 0;
  for (const Rule& member : rule.members) deepest = std::max(deepest, 1 + depth(member));
  return deepest;
}

}  // namespace

Rule ulp_rule(double n, double lower, Underflow underflow, bool equal_nan) {
  Rule rule = single_rule(Formula::kUlp, equal_nan);
  rule.tolerance.ulps_away = checked_tolerance("Ulp: n", n);
  rule.tolerance.ulps_toward = checked_tolerance("Ulp: lower", lower);
  rule.tolerance.underflow = underflow;
  return rule;
}

Rule abs_error_rule(Tensor bounds, double lower_bound, double normal_divisor, Underflow underflow,
                    bool equal_nan) {
  if (!(normal_divisor > 0 && std::isfinite(normal_divisor))) {
    throw InvalidValue(
        sentence("AbsError: normal_divisor must be positive and finite, but got ", normal_divisor));
  }
  Rule rule = single_rule(Formula::kAbsError, equal_nan);
  rule.tolerance.absolute = checked_tolerance("AbsError: lower_bound", lower_bound);
  rule.tolerance.normal_divisor = normal_divisor;
  rule.tolerance.underflow = underflow;
  set_bounds(rule, std::move(bounds));
  return rule;
}

Rule close_rule(double rtol, double atol, bool equal_nan) {
  Rule rule = single_rule(Formula::kClose, equal_nan);
  rule.tolerance.relative = checked_tolerance("Close: rtol", rtol);
  rule.tolerance.absolute = checked_tolerance("Close: atol", atol);
  return rule;
}

Rule within_rule(double bound, std::optional<Integer> wrap, bool equal_nan) {
  Rule rule = close_rule(0, checked_tolerance("Within: bound", bound), equal_nan);
  set_wrap(rule, wrap);
  return rule;
}

Rule within_rule(Tensor bound, std::optional<Integer> wrap, bool equal_nan) {
  Rule rule = single_rule(Formula::kPerElement, equal_nan);
  set_bounds(rule, std::move(bound));
  set_wrap(rule, wrap);
  return rule;
}

Rule exact_rule(bool bitwise, bool equal_nan) {
  Rule rule = close_rule(0, 0, equal_nan);
  rule.bitwise = bitwise;
  return rule;
}

Rule joined_rule(Rule::Join join, std::vector<Rule> members) {
  if (join == Rule::Join::kNone || members.empty()) {
    throw InvalidValue("a joined rule needs a way to join and at least one member");
  }
  Rule rule;
  rule.join = join;
  rule.members = std::move(members);
  if (depth(rule) > kMaxDepth) {
    throw InvalidValue(sentence("rules may nest at most ", kMaxDepth, " deep; join fewer of them"));
  }
  return rule;
}

const char* bounds_name(const Rule& rule) {
  return rule.tolerance.formula == Formula::kAbsError ? "AbsError: bounds" : "Within: bound";
}

}  // namespace ulpcheck
