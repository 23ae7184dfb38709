#include "result/verdict.hpp"

#include <algorithm>
#include <cmath>

#include "platform/fp_mode.hpp"

namespace ulpcheck {
namespace {

// The whole tensor, and then the row, the column and the tile that are nearest to their limits.
void add_scatter(const Rule& rule, const Tally& tally, std::vector<Statistic>& statistics) {
  if (tally.scatter_count == 0) return;
  const std::vector<double>& correlations = *rule.correlations;
  const auto test = [&](const char* name, GroupSums::Cell cell, std::size_t entry, double rarity) {
    const double correlation = correlations[std::min(entry, correlations.size() - 1)];
    const double limit = rule.limit * chi_squared_limit(cell.weight, correlation, rarity);
    return Statistic{name, cell.sum / cell.weight, limit, cell.sum / cell.weight <= limit};
  };
  constexpr double kRarity = 8;
  statistics.push_back(test(
      "scatter", {tally.scatter.value(), static_cast<double>(tally.scatter_count)}, 0, kRarity));

  constexpr const char* kNames[] = {"row scatter", "column scatter", "tile scatter"};
  const auto& [groups, cells] = tally.scatter_by_group;
  for (int kind = 0; kind < Groups::kKinds; ++kind) {
    const std::int64_t begin = groups.begin(kind), end = groups.begin(kind + 1);
    const double rarity = kRarity + std::log1p(static_cast<double>(end - begin));
    std::optional<Statistic> worst;
    for (std::int64_t group = begin; group < end; ++group) {
      if (cells[group].weight == 0) continue;
      const Statistic found = test(kNames[kind], cells[group], 1 + group, rarity);
      if (worst && found.value / found.limit <= worst->value / worst->limit &&
          (found.passed || !worst->passed))
        continue;
      worst = found;
      worst->corners = groups.corners(group);
    }
    if (worst) statistics.push_back(*worst);
  }
}

void add_rows(const Rule& rule, const RowSums& sums, std::vector<Statistic>& statistics) {
  using enum Rule::WholeTensor;
  const RowFigures found = sums.figures(rule);
  const char* name = rule.whole == kCorrelation    ? "correlation"
                     : rule.whole == kCosine       ? "cosine"
                     : rule.whole == kRelativeNorm ? "relative norm"
                                                   : "KL divergence";
  statistics.push_back(
      {name, found.worst, rule.limit, found.rows > 0 && found.failed == 0, {}, found});
  if (found.rows == 0) return;
  statistics.back().corners = {sums.first_index(found.worst_row), sums.last_index(found.worst_row)};
  if (rule.whole != kKlDivergence) return;
  const double agreement = static_cast<double>(found.same_top) / static_cast<double>(found.rows);
  statistics.push_back({"mean KL divergence", found.mean, INFINITY, true});
  statistics.push_back({"top token agreement", agreement, 0, true});
}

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
      return add_scatter(rule, tally, statistics);
    case Rule::WholeTensor::kDotProduct:
      if (const auto count = static_cast<double>(tally.checked - tally.undefined); count > 0) {
        const TosaParameters& given = rule.tosa;
        at_most("variance", tally.dot_errors_squared.value(), given.variance_error_bound * count);
        if (!given.tests_bias) return;
        at_most("bias", std::abs(tally.dot_errors.value()),
                std::sqrt(10 * given.variance_error_bound * count));
      }
      return;
    case Rule::WholeTensor::kKlDivergence:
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

double chi_squared_limit(double n, double correlation, double rarity) {
  const double independent = std::max(1 / (1 / n + correlation), std::min(n, 1.0));
  return 1 + 2 * std::sqrt(rarity / independent) + 2 * rarity / independent;
}

Verdict verdict_of(const Rule& rule, const Budget& budget, const Tally& tally) {
  Verdict verdict;
  verdict.allowed_mismatches = budget.allowed(tally.checked);
  std::size_t row_rules = 0;
  for (const Rule* single : whole_tensor_rules(rule)) {
    in_default_fp_mode([&] {
      if (single->axis) return add_rows(*single, tally.rows.at(row_rules++), verdict.statistics);
      add_statistics(*single, tally, verdict);
    });
  }
  verdict.passed = tally.mismatches <= verdict.allowed_mismatches && tally.cap_mismatches == 0 &&
                   !tally.invalid && !verdict.needs_moments &&
                   std::ranges::all_of(verdict.statistics, &Statistic::passed);
  if (verdict.passed) verdict.weakness = weakness_of(rule, tally, verdict.allowed_mismatches);
  if (verdict.passed && !verdict.statistics.empty() && row_rules == 0) {
    verdict.may_be_dominated = tally.raw_sums.with(tally.moments).may_be_dominated();
  }
  return verdict;
}

}  // namespace ulpcheck
