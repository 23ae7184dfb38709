#include "core/statistics.hpp"

#include <cmath>

#include "core/fp_mode.hpp"

namespace ulpcheck {

std::vector<Statistic> statistics_of(const Rule& rule, const Summary& summary) {
  const Rule* dot_product = find_dot_product(rule);
  if (!dot_product || summary.checked == 0) return {};
  return in_default_fp_mode([&] {
    std::vector<Statistic> statistics;
    const auto test = [&](const char* name, double value, double limit) {
      statistics.push_back({name, value, limit, value <= limit});
    };
    const TosaParameters& given = dot_product->tolerance.tosa;
    const double count = static_cast<double>(summary.checked);
    test("variance", summary.dot_errors_squared.value(), given.variance_error_bound * count);
    if (given.tests_bias) {
      test("bias", std::abs(summary.dot_errors.value()),
           std::sqrt(10 * given.variance_error_bound * count));
    }
    return statistics;
  });
}

}  // namespace ulpcheck
