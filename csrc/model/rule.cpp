#include "model/rule.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "model/errors.hpp"

namespace ulpcheck {
namespace {

// Rules are evaluated by recursion, with a block of scratch space for each level.
constexpr int kMaxDepth = 32;

// Tests the bits, because in denormals-are-zero mode a negative subnormal compares equal to zero.
double checked_tolerance(const char* name, double value) {
  if (std::isnan(value) ||
      std::bit_cast<std::uint64_t>(value) > std::bit_cast<std::uint64_t>(-0.0)) {
    throw InvalidValue(sentence(name, " must be zero or positive, but got ", value));
  }
  return std::abs(value);
}

Rule single_rule(Formula formula, bool equal_nan) {
  Rule rule;
  rule.params.formula = formula;
  rule.params.equal_nan = equal_nan;
  return rule;
}

int depth(const Rule& rule) {
  int deepest = 0;
  for (const Rule& member : rule.members) deepest = std::max(deepest, 1 + depth(member));
  return deepest;
}

}  // namespace

Rule ulp_rule(double n, double lower, Underflow underflow, bool equal_nan) {
  Rule rule = single_rule(Formula::kUlp, equal_nan);
  rule.params.ulps_away = checked_tolerance("Ulp: n", n);
  rule.params.ulps_toward = checked_tolerance("Ulp: lower", lower);
  rule.params.underflow = underflow;
  return rule;
}

Rule abs_error_rule(double lower_bound, double normal_divisor, Underflow underflow,
                    bool equal_nan) {
  if (!(normal_divisor > 0 && std::isfinite(normal_divisor))) {
    throw InvalidValue(
        sentence("AbsError: normal_divisor must be positive and finite, but got ", normal_divisor));
  }
  Rule rule = single_rule(Formula::kAbsError, equal_nan);
  rule.params.absolute = checked_tolerance("AbsError: lower_bound", lower_bound);
  rule.params.normal_divisor = normal_divisor;
  rule.params.underflow = underflow;
  return rule;
}

Rule close_rule(double rtol, double atol, bool equal_nan) {
  Rule rule = single_rule(Formula::kClose, equal_nan);
  rule.params.relative = checked_tolerance("Close: rtol", rtol);
  rule.params.absolute = checked_tolerance("Close: atol", atol);
  return rule;
}

Rule within_rule(std::optional<double> bound, std::optional<Integer> wrap, bool equal_nan) {
  Rule rule = bound ? close_rule(0, checked_tolerance("Within: bound", *bound), equal_nan)
                    : single_rule(Formula::kPerElement, equal_nan);
  if (wrap && *wrap < 1) {
    throw InvalidValue(sentence("Within: wrap must be a positive period, such as 256 for 8 bits, ",
                                "but got ", static_cast<double>(*wrap)));
  }
  rule.wrap = wrap.value_or(0);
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
  const std::vector<const Rule*> tests = whole_tensor_rules(rule);
  if (!tests.empty() && join != Rule::Join::kAll) {
    throw InvalidValue("a rule that judges the whole tensor can be joined only with &");
  }
  const auto is_an_allowance = [](const Rule& x) {
    return x.members.empty() && !is_tosa(x.params) && !x.bitwise && x.wrap == 0;
  };
  if (join == Rule::Join::kSum && !std::ranges::all_of(rule.members, is_an_allowance)) {
    throw InvalidValue(
        "+ adds the allowances of Ulp, Close, Within and AbsError, with no wrap; join other rules "
        "with | or &, after the +");
  }
  if (std::ranges::count(tests, Rule::WholeTensor::kDotProduct, &Rule::whole) > 1 ||
      std::ranges::count(tests, Rule::WholeTensor::kScatter, &Rule::whole) > 1) {
    throw InvalidValue("only one DotProduct, and one derived rule, may be joined");
  }
  if (depth(rule) > kMaxDepth) {
    throw InvalidValue(sentence("rules may nest at most ", kMaxDepth, " deep; join fewer of them"));
  }
  return rule;
}

Rule tosa_rule(Formula formula, const TosaParameters& parameters) {
  Rule rule = single_rule(formula, true);
  rule.params.underflow = Underflow::kFlush;
  rule.params.unbounded_passes_nan = true;
  rule.tosa = parameters;
  return rule;
}

Rule dot_product_rule(double ksb, std::int64_t s, double abs_bound, double variance_error_bound) {
  checked_tolerance("DotProduct: ksb", ksb);
  checked_tolerance("DotProduct: abs_bound", abs_bound);
  checked_tolerance("DotProduct: variance_error_bound", variance_error_bound);
  Rule rule = tosa_rule(
      Formula::kDotProduct,
      {.abs_bound = abs_bound > 0 ? abs_bound : 2 * ksb,
       .variance_error_bound = variance_error_bound > 0 ? variance_error_bound : 1.6 * ksb,
       .tests_bias = s >= 3 && s <= 5});
  rule.whole = Rule::WholeTensor::kDotProduct;
  return rule;
}

Rule reduce_product_rule(double n, bool has_bounds) {
  if (has_bounds && !(n >= 1)) {
    throw InvalidValue(sentence("ReduceProduct: n must be at least 1, but got ", n));
  }
  const Formula formula = has_bounds ? Formula::kBoundedProduct : Formula::kReduceProduct;
  return tosa_rule(formula, {.n = checked_tolerance("ReduceProduct: n", n)});
}

Rule max_relative_rule(double max, double scale, double ulp_bound) {
  return tosa_rule(Formula::kMaxRelative,
                   {.max = checked_tolerance("MaxRelative: max", max),
                    .scale = checked_tolerance("MaxRelative: scale", scale),
                    .ulp_bound = checked_tolerance("MaxRelative: ulp_bound", ulp_bound)});
}

Rule moment_rule(Rule::WholeTensor whole, double limit, bool equal_nan, std::optional<int> axis,
                 std::optional<double> floor) {
  if (floor && !axis) throw InvalidValue("floor is for the rows along an axis; pass axis= too");
  if (floor && std::isinf(checked_tolerance("floor", *floor)))
    throw InvalidValue("floor must be finite");
  if (whole == Rule::WholeTensor::kRelativeNorm) {
    checked_tolerance("RelativeNorm: max", limit);
  } else if (whole == Rule::WholeTensor::kKlDivergence) {
    checked_tolerance("KLDivergence: max", limit);
    axis = axis.value_or(-1);
  } else if (!(std::abs(limit) <= 1)) {
    throw InvalidValue(sentence(whole == Rule::WholeTensor::kCosine ? "Cosine" : "Correlation",
                                ": min must be from -1 to 1, but got ", limit));
  }
  Rule rule = close_rule(0, INFINITY, equal_nan);
  rule.whole = whole;
  rule.axis = axis;
  rule.floor = floor;
  rule.limit = limit;
  return rule;
}

Rule scatter_rule(const Format* output, double limit, std::vector<double> correlations) {
  if (correlations.empty()) throw InvalidValue("a derived rule needs its correlations");
  Rule rule = close_rule(0, INFINITY, true);
  rule.whole = Rule::WholeTensor::kScatter;
  rule.output = output;
  rule.limit = limit;
  rule.correlations = std::make_shared<const std::vector<double>>(std::move(correlations));
  return rule;
}

std::vector<const Rule*> whole_tensor_rules(const Rule& rule) {
  std::vector<const Rule*> tests;
  if (rule.whole != Rule::WholeTensor::kNone) tests.push_back(&rule);
  for (const Rule& member : rule.members) {
    for (const Rule* test : whole_tensor_rules(member)) tests.push_back(test);
  }
  return tests;
}

bool adds_allowances(const Rule& rule) {
  return rule.join == Rule::Join::kSum || std::ranges::any_of(rule.members, adds_allowances);
}

bool rejects_zero_output(const Rule& rule) {
  using enum Rule::WholeTensor;
  // A given floor may let zeros pass. The default one lies below the median row, which then fails.
  if (rule.axis && rule.floor) return false;
  return rule.whole == kCorrelation || rule.whole == kCosine ||
         (rule.whole == kRelativeNorm && rule.limit < 1) ||
         std::ranges::any_of(rule.members, rejects_zero_output);
}

void require_real_bounds(const Rule& rule, bool are_complex) {
  if (!are_complex) return;
  throw InvalidType(
      sentence(bounds_name(rule), " must be real, but got complex numbers; pass their abs()"));
}

const char* bounds_name(const Rule& rule) {
  if (rule.params.formula == Formula::kPerElement) return "Within: bound";
  return rule.params.formula == Formula::kAbsError ? "AbsError: bounds" : "bounds";
}

}  // namespace ulpcheck
