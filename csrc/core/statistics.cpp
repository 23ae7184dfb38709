#include "core/statistics.hpp"

#include <cmath>

#include "core/fp_mode.hpp"

namespace ulpcheck {

namespace {

// The mean square of n independent errors of unit deviation exceeds this with a chance below e^-8
// (Laurent and Massart's bound on chi-squared).
double scatter_limit(double n) { return 1 + 2 * std::sqrt(8 / n) + 16 / n; }

void add_tests(const Rule& rule, const Summary& summary, std::vector<Statistic>& statistics) {
  const auto at_most = [&](const char* name, double value, double limit) {
    statistics.push_back({name, value, limit, value <= limit});
  };
  const auto at_least = [&](const char* name, double value) {
    statistics.push_back({name, value, rule.limit, value >= rule.limit});
  };
  switch (rule.whole) {
    case Rule::Whole::kCorrelation:
      return at_least("correlation", summary.moments.correlation());
    case Rule::Whole::kCosine:
      return at_least("cosine", summary.moments.cosine());
    case Rule::Whole::kRelativeNorm:
      return at_most("relative norm", summary.moments.relative_norm(), rule.limit);
    case Rule::Whole::kScatter:
      if (const auto count = static_cast<double>(summary.scatter_count); count > 0) {
        at_most("scatter", summary.scatter.value() / count, scatter_limit(count));
      }
      return;
    case Rule::Whole::kDotProduct:
      if (const auto count = static_cast<double>(summary.checked); count > 0) {
        const TosaParameters& given = rule.tolerance.tosa;
        at_most("variance", summary.dot_errors_squared.value(), given.variance_error_bound * count);
        if (!given.tests_bias) return;
        at_most("bias", std::abs(summary.dot_errors.value()),
                std::sqrt(10 * given.variance_error_bound * count));
      }
      return;
    case Rule::Whole::kNone:
      return;
  }
}

}  // namespace

std::vector<Statistic> statistics_of(const Rule& rule, const Summary& summary) {
  std::vector<Statistic> statistics;
  for (const Rule* test : whole_tests(rule)) {
    in_default_fp_mode([&] { add_tests(*test, summary, statistics); });
  }
  return statistics;
}

}  // namespace ulpcheck
