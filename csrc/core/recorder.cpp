#include "core/recorder.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/lane_set.hpp"

namespace ulpcheck {
namespace {

Value value_at(const Stage& stage, int lane) {
  Value value{stage.real()[lane], stage.imaginary()[lane]};
  std::memcpy(value.code.data(), stage.code(lane), stage.tensor().element_bytes());
  return value;
}

double ulp_error(const Format& format, const Pairs& pairs, int lane) {
  const double actual = pairs.actual[lane], expected = pairs.expected[lane];
  if (!std::isfinite(actual) || !std::isfinite(expected)) return NAN;
  const double difference = pairs.difference ? pairs.difference[lane] : actual - expected;
  return std::abs(difference) / ulp(format, expected);
}

}  // namespace

void Recorder::record_figures() {
  const auto measure = [&](const Pairs& pairs, const LaneSet& lanes) {
    return kernels_.measure(plan_.precision, pairs, lanes, reader_.words());
  };
  if (!plan_.complex()) return summary_.raise_figures(measure(reader_.real(), reader_.selected()));

  const LaneSet finite = reader_.selected() & reader_.all_parts_finite();
  Figures figures = measure(reader_.moduli(), finite);
  figures.max_ulp_error = std::max(measure(reader_.real(), finite).max_ulp_error,
                                   measure(reader_.imaginary(), finite).max_ulp_error);
  summary_.raise_figures(figures);
}

void Recorder::record_sums(const Test& dot_product) {
  const ErrorSums sums = kernels_.sum_dot_errors(dot_product.criterion, reader_.real(),
                                                 reader_.stage(dot_product.bounds).real(),
                                                 reader_.selected(), reader_.words());
  summary_.dot_errors.add(sums.plain);
  summary_.dot_errors_squared.add(sums.squared);
}

void Recorder::record_passes(const Verdicts& verdicts) {
  if (any(verdicts.unproven))
    summary_.unproven += kernels_.count(verdicts.unproven & reader_.selected());
  if (summary_.figures.tolerance_used < 1) {
    summary_.raise_figures(
        {.tolerance_used = kernels_.tolerance_used(verdicts, reader_.selected(), reader_.words())});
  }
}

void Recorder::record_mismatches(const LaneSet& failed, const Verdicts& verdicts) {
  const NonFinite found = reader_.find_non_finite();
  const LaneSet non_finite = failed & found.lanes;
  summary_.mismatches += kernels_.count(failed);
  summary_.flushed_mismatches += kernels_.count(failed & verdicts.passed_if_flushing);
  keep_first(failed, verdicts, summary_.first);
  if (any(non_finite)) {
    summary_.nan_mismatches += kernels_.count(failed & found.nan);
    summary_.inf_mismatches += kernels_.count(non_finite & ~found.nan);
    keep_worst_non_finite(non_finite, verdicts);
  }
  keep_worst_finite(failed & ~non_finite, verdicts);
}

void Recorder::record_beyond_cap(const LaneSet& failed, const Verdicts& verdicts) {
  summary_.cap_mismatches += kernels_.count(failed);
  keep_first(failed, verdicts, summary_.first_beyond_cap);
}

void Recorder::keep_first(const LaneSet& lanes, const Verdicts& verdicts,
                          std::optional<Mismatch>& first) {
  if (first && first->rank.index < reader_.lowest_index()) return;
  for_each_lane(lanes, [&](int lane) {
    const std::int64_t index = reader_.index(lane);
    if (!first || index < first->rank.index) first = describe(lane, {.index = index}, verdicts);
  });
}

void Recorder::keep_worst_non_finite(const LaneSet& lanes, const Verdicts& verdicts) {
  const Rank* bar = summary_.bar();
  if (bar && !bar->finite && bar->index < reader_.lowest_index()) return;
  for_each_lane(lanes, [&](int lane) {
    offer(lane, {.finite = false, .index = reader_.index(lane)}, verdicts);
  });
}

void Recorder::keep_worst_finite(LaneSet lanes, const Verdicts& verdicts) {
  const auto offer_finite = [&](int lane) {
    const double error = verdicts.error[lane], ratio = error / verdicts.allowed[lane];
    offer(lane, {true, {std::isnan(ratio) ? INFINITY : ratio, error}, reader_.index(lane)},
          verdicts);
  };
  if (!any(lanes)) return;
  lanes = lanes & may_beat_bar(verdicts);

  // Where errors grow along the tensor, each would displace the one before. Offering the last few
  // first raises the bar above the rest.
  for (std::size_t offered = 0; offered < Summary::kWorstKept; ++offered) {
    const int lane = pop_last(lanes);
    if (lane < 0) return;
    offer_finite(lane);
  }
  for_each_lane(lanes & may_beat_bar(verdicts), offer_finite);
}

LaneSet Recorder::may_beat_bar(const Verdicts& verdicts) const {
  const Rank* bar = summary_.bar();
  if (!bar) return ~LaneSet{};
  if (!bar->finite) return {};
  const bool may_win_a_tie = reader_.lowest_index() < bar->index;
  return kernels_.more_severe(verdicts, bar->severity, may_win_a_tie, reader_.words());
}

void Recorder::offer(int lane, const Rank& rank, const Verdicts& verdicts) {
  const Rank* bar = summary_.bar();
  if (!bar || outranks(rank, *bar)) summary_.add_to_worst(describe(lane, rank, verdicts));
}

Mismatch Recorder::describe(int lane, const Rank& rank, const Verdicts& verdicts) const {
  double ulps = ulp_error(plan_.format, reader_.real(), lane);
  if (plan_.complex()) {
    const double imaginary = ulp_error(plan_.format, reader_.imaginary(), lane);
    if (std::isnan(imaginary) || imaginary > ulps) ulps = imaginary;
  }
  return {.rank = rank,
          .actual = value_at(reader_.actual(), lane),
          .expected = value_at(reader_.expected(), lane),
          .error = verdicts.error[lane],
          .allowed = verdicts.allowed[lane],
          .ulp_error = ulps,
          .position = {}};
}

}  // namespace ulpcheck
