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
  const std::vector<const Rule*> tests = whole_tests(rule);
  if (!tests.empty() && join != Rule::Join::kAll) {
    throw InvalidValue("a rule that judges the whole tensor can be joined only with &");
  }
  if (std::ranges::count(tests, Rule::Whole::kDotProduct, &Rule::whole) > 1 ||
      std::ranges::count(tests, Rule::Whole::kScatter, &Rule::whole) > 1) {
    throw InvalidValue("only one DotProduct, and one derived rule, may be joined");
  }
  if (depth(rule) > kMaxDepth) {
    throw InvalidValue(sentence("rules may nest at most ", kMaxDepth, " deep; join fewer of them"));
  }
  return rule;
}

Rule tosa_rule(Formula formula, std::optional<Tensor> bounds, const TosaParameters& parameters) {
  Rule rule = single_rule(formula, true);
  rule.tolerance.underflow = Underflow::kFlush;
  rule.tolerance.unbounded_passes_nan = true;
  rule.tolerance.tosa = parameters;
  if (bounds) set_bounds(rule, std::move(*bounds));
  return rule;
}

Rule dot_product_rule(Tensor bounds, double ksb, std::int64_t s, double abs_bound,
                      double variance_error_bound) {
  checked_tolerance("DotProduct: ksb", ksb);
  checked_tolerance("DotProduct: abs_bound", abs_bound);
  checked_tolerance("DotProduct: variance_error_bound", variance_error_bound);
  Rule rule = tosa_rule(
      Formula::kDotProduct, std::move(bounds),
      {.abs_bound = abs_bound > 0 ? abs_bound : 2 * ksb,
       .variance_error_bound = variance_error_bound > 0 ? variance_error_bound : 1.6 * ksb,
       .tests_bias = s >= 3 && s <= 5});
  rule.whole = Rule::Whole::kDotProduct;
  return rule;
}

Rule reduce_product_rule(double n, std::optional<Tensor> bounds) {
  if (bounds && !(n >= 1)) {
    throw InvalidValue(sentence("ReduceProduct: n must be at least 1, but got ", n));
  }
  const Formula formula = bounds ? Formula::kBoundedProduct : Formula::kReduceProduct;
  return tosa_rule(formula, std::move(bounds), {.n = checked_tolerance("ReduceProduct: n", n)});
}

Rule max_relative_rule(double max, double scale, double ulp_bound) {
  return tosa_rule(Formula::kMaxRelative, std::nullopt,
                   {.max = checked_tolerance("MaxRelative: max", max),
                    .scale = checked_tolerance("MaxRelative: scale", scale),
                    .ulp_bound = checked_tolerance("MaxRelative: ulp_bound", ulp_bound)});
}

Rule moment_rule(Rule::Whole whole, double limit, bool equal_nan) {
  if (whole == Rule::Whole::kRelativeNorm) {
    checked_tolerance("RelativeNorm: max", limit);
  } else if (!(std::abs(limit) <= 1)) {
    throw InvalidValue(sentence(whole == Rule::Whole::kCosine ? "Cosine" : "Correlation",
                                ": min must be from -1 to 1, but got ", limit));
  }
  Rule rule = close_rule(0, INFINITY, equal_nan);
  rule.whole = whole;
  rule.limit = limit;
  return rule;
}

Rule scatter_rule(Tensor deviations, const Format& output) {
  Rule rule = close_rule(0, INFINITY, true);
  rule.whole = Rule::Whole::kScatter;
  rule.output = &output;
  set_bounds(rule, std::move(deviations));
  return rule;
}

std::vector<const Rule*> whole_tests(const Rule& rule) {
  std::vector<const Rule*> tests;
  if (rule.whole != Rule::Whole::kNone) tests.push_back(&rule);
  for (const Rule& member : rule.members) {
    for (const Rule* test : whole_tests(member)) tests.push_back(test);
  }
  return tests;
}

const char* bounds_name(const Rule& rule) {
  if (rule.tolerance.formula == Formula::kPerElement) return "Within: bound";
  return rule.tolerance.formula == Formula::kAbsError ? "AbsError: bounds" : "bounds";
}

}  // namespace ulpcheck
