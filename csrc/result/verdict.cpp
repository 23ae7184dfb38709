#include "result/verdict.hpp"

#include <algorithm>
#include <cmath>

#include "platform/fp_mode.hpp"

namespace ulpcheck {
namespace {

void add_statistics(const Rule& rule, const Tally& tally, Verdict& verdict) {
  std::vector<Statistic>& statistics = verdict.statistics;
  const auto at_most = [&](const char* name, double value, double limit) {
    statistics.push_back({name, value, limit, value <= limit});
  };
  const auto at_least = [&](const char* name, double value) {
    statistics.push_back({name, value, rule.limit, value >= rule.limit});
  };
  const auto estimate = [&](double (Moments::*figure)() const) {
    constexpr double kWidestBound = 1e-4;  // Relative for a norm, and absolute for a similarity.
    const auto [value, bound] = tally.raw_sums.estimate(figure, tally.moments);
    const double widest = kWidestBound * (figure == &Moments::relative_norm ? value : 1);
    const bool is_clear = bound <= widest && std::abs(value - rule.limit) > bound;
    verdict.needs_moments |= bound != 0 && !is_clear;
    return value;
  };
  switch (rule.whole) {
    case Rule::WholeTensor::kCorrelation:
      return at_least("correlation", estimate(&Moments::correlation));
    case Rule::WholeTensor::kCosine:
      return at_least("cosine", estimate(&Moments::cosine));
    case Rule::WholeTensor::kRelativeNorm:
      return at_most("relative norm", estimate(&Moments::relative_norm), rule.limit);
    case Rule::WholeTensor::kScatter:
      if (const auto count = static_cast<double>(tally.scatter_count); count > 0) {
        at_most("scatter", tally.scatter.value() / count, chi_squared_limit(count));
      }
      return;
    case Rule::WholeTensor::kDotProduct:
      if (const auto count = static_cast<double>(tally.checked - tally.undefined); count > 0) {
        const TosaParameters& given = rule.tosa;
        at_most("variance", tally.dot_errors_squared.value(), given.variance_error_bound * count);
        if (!given.tests_bias) return;
        at_most("bias", std::abs(tally.dot_errors.value()),
                std::sqrt(10 * given.variance_error_bound * count));
      }
      return;
    case Rule::WholeTensor::kNone:
      return;
  }
}

Weakness weakness_of(const Rule& rule, const Tally& tally, std::int64_t allowed_mismatches) {
  using enum Weakness;
  const ZeroOutputProbe& probe = tally.zero_probe;
  if (!probe.ran) return kNone;
  if (tally.checked == 0) return kNothingChecked;
  if (!probe.has_number) return kAllReferencesNan;
  const bool zeros_pass = probe.has_nonzero && probe.zero_mismatches <= allowed_mismatches;
  return zeros_pass && !rejects_zero_output(rule) ? kZeroOutputPasses : kNone;
}

}  // namespace

double chi_squared_limit(double n) { return 1 + 2 * std::sqrt(8 / n) + 16 / n; }

Verdict verdict_of(const Rule& rule, const Budget& budget, const Tally& tally) {
  Verdict verdict;
  verdict.allowed_mismatches = budget.allowed(tally.checked);
  for (const Rule* single : whole_tensor_rules(rule)) {
    in_default_fp_mode([&] { add_statistics(*single, tally, verdict); });
  }
  verdict.passed = tally.mismatches <= verdict.allowed_mismatches && tally.cap_mismatches == 0 &&
                   !tally.invalid && !verdict.needs_moments &&
                   std::ranges::all_of(verdict.statistics, &Statistic::passed);
  if (verdict.passed) verdict.weakness = weakness_of(rule, tally, verdict.allowed_mismatches);
  return verdict;
}

}  // namespace ulpcheck
