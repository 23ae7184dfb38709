#include "engine/recorder.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "kernels/lane_set.hpp"

namespace ulpcheck {
namespace {

Value value_at(const OperandBuffer& buffer, int lane) {
  const Tensor& tensor = buffer.tensor();
  Value value{
      buffer.real()[lane], buffer.imaginary()[lane], {}, row_of(*tensor.format), tensor.complex};
  std::memcpy(value.code.data(), buffer.code(lane), tensor.element_bytes());
  return value;
}

double ulp_error(const Format& format, const Pairs& pairs, int lane) {
  const double actual = pairs.actual[lane], expected = pairs.expected[lane];
  if (!std::isfinite(actual) || !std::isfinite(expected)) return NAN;
  const double difference = pairs.difference ? pairs.difference[lane] : actual - expected;
  return std::abs(difference) / ulp(format, expected);
}

}  // namespace

void Recorder::record_maxima() {
  const auto measure = [&](const Pairs& pairs, const LaneSet& lanes) {
    return kernels_.measure(plan_.precision, pairs, lanes, reader_.words());
  };
  if (!plan_.complex()) return tally_.raise_maxima(measure(reader_.real(), reader_.selected()));

  const LaneSet finite = reader_.selected() & reader_.all_parts_finite();
  Maxima maxima = measure(reader_.moduli(), finite);
  maxima.max_ulp_error = std::max(measure(reader_.real(), finite).max_ulp_error,
                                  measure(reader_.imaginary(), finite).max_ulp_error);
  tally_.raise_maxima(maxima);
}

void Recorder::record_dot_errors(const ErrorSums& sums) {
  tally_.dot_errors.add(sums.plain);
  tally_.dot_errors_squared.add(sums.squared);
}

void Recorder::record_sums() {
  const int words = reader_.words();
  if (const auto& node = plan_.dot_product) {
    const double* bounds = reader_.buffer(node->bounds).real();
    record_dot_errors(
        kernels_.sum_dot_errors(node->applied, reader_.real(), bounds, reader_.selected(), words));
  }
  if (!plan_.scatter && !plan_.needs_moments) return;

  const LaneSet finite = reader_.selected() & ~reader_.find_non_finite().lanes;
  if (const auto& node = plan_.scatter) {
    const double* deviations = reader_.buffer(node->bounds).real();
    tally_.scatter.add(
        kernels_.sum_scatter(plan_.scatter_precision, reader_.real(), deviations, finite, words));
    tally_.scatter_count += kernels_.count(finite);
  }
  if (!plan_.needs_moments) return;
  tally_.moments.merge(Moments::of_block(kernels_, reader_.real(), finite, words));
  if (!plan_.complex()) return;
  tally_.moments.merge(Moments::of_block(kernels_, reader_.imaginary(), finite, words));
}

void Recorder::histogram(const BlockVerdicts& verdicts) {
  const LaneSet finite = ~reader_.find_non_finite().lanes;
  const Pairs& pairs = plan_.complex() ? reader_.moduli() : reader_.real();
  const Block& block = reader_.block();
  const std::int64_t stride = plan_.walk.column_stride(plan_.index_track());
  for (int row_start = 0; row_start < block.count(); row_start += block.columns) {
    std::int64_t index = reader_.index(row_start);
    for (int lane = row_start; lane < row_start + block.columns; ++lane, index += stride) {
      if (!contains(reader_.selected(), lane)) continue;
      tally_.histogram->add({index, contains(verdicts.passed, lane), contains(finite, lane),
                             std::abs(pairs.expected[lane]), verdicts.error[lane],
                             verdicts.allowed[lane], ulps_at(lane)});
    }
  }
}

void Recorder::record_verdicts(const BlockVerdicts& verdicts) {
  if (tally_.histogram) histogram(verdicts);
  if (any(verdicts.unproven))
    tally_.unproven += kernels_.count(verdicts.unproven & reader_.selected());
  if (tally_.maxima.tolerance_used < 1) {
    tally_.raise_maxima(
        {.tolerance_used = kernels_.tolerance_used(verdicts, reader_.selected(), reader_.words())});
  }
}

void Recorder::count_mismatches(const LaneSet& failed) {
  tally_.mismatches += kernels_.count(failed);
  if (plan_.request.marks) mark(failed);
}

void Recorder::mark(const LaneSet& failed) {
  std::uint8_t bytes[kBlockLanes];
  for (int lane = 0; lane < kBlockLanes; lane += 8) {
    // Spreads eight bits to eight bytes of 0 or 1.
    const std::uint64_t bits = failed.words[lane / kWordLanes] >> lane % kWordLanes & 0xff;
    const std::uint64_t one_bit_a_byte = bits * 0x0101010101010101 & 0x8040201008040201;
    const std::uint64_t ones = (one_bit_a_byte + 0x7f7f7f7f7f7f7f7f) >> 7 & 0x0101010101010101;
    std::memcpy(bytes + lane, &ones, sizeof ones);
  }
  const Block& block = reader_.block();
  const std::int64_t stride = plan_.walk.column_stride(plan_.marks_track());
  for (int lane = 0; lane < block.count(); lane += block.columns) {
    std::uint8_t* row = plan_.request.marks + plan_.walk.offset(block, plan_.marks_track(), lane);
    if (stride == 1) {
      for (int column = 0, columns = block.columns; column < columns; ++column)
        row[column] |= bytes[lane + column];
    } else {
      for (int column = 0; column < block.columns; ++column)
        row[column * stride] |= bytes[lane + column];
    }
  }
}

void Recorder::record_mismatches(const LaneSet& failed, const BlockVerdicts& verdicts) {
  const NonFinite found = reader_.find_non_finite();
  const LaneSet non_finite = failed & found.lanes;
  count_mismatches(failed);
  tally_.flushed_mismatches += kernels_.count(failed & verdicts.passed_if_flushing);
  keep_first(failed, verdicts, tally_.first);
  if (any(non_finite)) {
    tally_.nan_mismatches += kernels_.count(failed & found.nan);
    tally_.inf_mismatches += kernels_.count(non_finite & ~found.nan);
    keep_worst_non_finite(non_finite, verdicts);
  }
  keep_worst_finite(failed & ~non_finite, verdicts);
}

void Recorder::record_beyond_cap(const LaneSet& failed, const BlockVerdicts& verdicts) {
  tally_.cap_mismatches += kernels_.count(failed);
  keep_first(failed, verdicts, tally_.first_beyond_cap);
}

void Recorder::keep_first(const LaneSet& lanes, const BlockVerdicts& verdicts,
                          std::optional<Mismatch>& first) {
  if (first && first->rank.index < reader_.lowest_index()) return;
  for_each_lane(lanes, [&](int lane) {
    const std::int64_t index = reader_.index(lane);
    if (!first || index < first->rank.index) first = describe(lane, {.index = index}, verdicts);
  });
}

void Recorder::keep_worst_non_finite(const LaneSet& lanes, const BlockVerdicts& verdicts) {
  const Rank* bar = tally_.rank_to_beat();
  if (bar && !bar->finite && bar->index < reader_.lowest_index()) return;
  for_each_lane(lanes, [&](int lane) {
    offer(lane, {.finite = false, .index = reader_.index(lane)}, verdicts);
  });
}

void Recorder::keep_worst_finite(LaneSet lanes, const BlockVerdicts& verdicts) {
  const auto offer_finite = [&](int lane) {
    const double error = verdicts.error[lane], ratio = error / verdicts.allowed[lane];
    offer(lane, {true, {std::isnan(ratio) ? INFINITY : ratio, error}, reader_.index(lane)},
          verdicts);
  };
  if (!any(lanes)) return;
  lanes = lanes & may_beat_bar(verdicts);

  // Where errors grow along the tensor, each would displace the one before. Offering the last few
  // first raises the rank to beat above the rest.
  for (std::size_t offered = 0; offered < kWorstKept; ++offered) {
    const int lane = pop_last(lanes);
    if (lane < 0) return;
    offer_finite(lane);
  }
  for_each_lane(lanes & may_beat_bar(verdicts), offer_finite);
}

LaneSet Recorder::may_beat_bar(const BlockVerdicts& verdicts) const {
  const Rank* bar = tally_.rank_to_beat();
  if (!bar) return ~LaneSet{};
  if (!bar->finite) return {};
  const bool may_win_a_tie = reader_.lowest_index() < bar->index;
  return kernels_.more_severe(verdicts, bar->severity, may_win_a_tie, reader_.words());
}

void Recorder::offer(int lane, const Rank& rank, const BlockVerdicts& verdicts) {
  const Rank* bar = tally_.rank_to_beat();
  if (!bar || outranks(rank, *bar)) tally_.add_to_worst(describe(lane, rank, verdicts));
}

double Recorder::ulps_at(int lane) const {
  double ulps = ulp_error(plan_.format, reader_.real(), lane);
  if (plan_.complex()) {
    const double imaginary = ulp_error(plan_.format, reader_.imaginary(), lane);
    if (std::isnan(imaginary) || imaginary > ulps) ulps = imaginary;
  }
  return ulps;
}

Mismatch Recorder::describe(int lane, const Rank& rank, const BlockVerdicts& verdicts) const {
  return {.rank = rank,
          .actual = value_at(reader_.actual(), lane),
          .expected = value_at(reader_.expected(), lane),
          .error = verdicts.error[lane],
          .allowed = verdicts.allowed[lane],
          .ulp_error = ulps_at(lane),
          .position = {}};
}

}  // namespace ulpcheck
