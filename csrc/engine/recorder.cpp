#include "engine/recorder.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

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
  if (!plan_.complex()) return record_peaks(reader_.real(), reader_.selected(), 0, kErrorKinds);

  constexpr int kUlps = kErrorKinds - 1;  // They are those of each part, and not of the moduli.
  const LaneSet finite = reader_.selected() & reader_.all_parts_finite();
  record_peaks(reader_.moduli(), finite, 0, kUlps);
  record_peaks(reader_.real(), finite, kUlps, kErrorKinds);
  record_peaks(reader_.imaginary(), finite, kUlps, kErrorKinds);
}

void Recorder::record_peaks(const Pairs& pairs, const LaneSet& lanes, int first_kind,
                            int end_kind) {
  ErrorPlanes planes;
  const Maxima found = kernels_.measure(plan_.precision, pairs, lanes, reader_.words(), planes);
  for (int kind = first_kind; kind < end_kind; ++kind) {
    const double error = maximum_of(found, kind);
    if (!tally_.maxima.is_beaten_by(kind, error, reader_.lowest_index())) continue;
    const LaneSet tied = kernels_.in_range(planes.of_kind[kind], error, error, reader_.words());
    tally_.maxima.offer(kind, error, reader_.lowest_index_in(tied));
  }
}

void Recorder::record_dot_errors(const ErrorSums& sums) {
  tally_.dot_errors.add(sums.plain);
  tally_.dot_errors_squared.add(sums.squared);
}

// Adds these lanes, or all if null. Returns false, having added nothing, if they need Moments.
bool Recorder::add_lanes(const Codes& codes, const LaneSet* lanes, int count) {
  const int parts = plan_.complex() ? 2 : 1;
  const auto add = [&](const std::uint64_t* words) {
    return kernels_.add_raw_sums(codes, words, plan_.last_sum, parts * reader_.words(), sums_);
  };
  const bool needs_pairs = lanes && plan_.complex();
  const bool added =
      needs_pairs ? add(each_twice(*lanes).data()) : add(lanes ? lanes->words : nullptr);
  if (!added) return false;
  count_as_summed(parts * count);
  return true;
}

// Returns the number of pairs added, which are all the finite ones, unless the block needs Moments.
std::optional<int> Recorder::add_raw_sums() {
  const FastPaths& paths = plan_.fast_paths;
  if (plan_.complex() && !paths.sums_codes) return std::nullopt;
  if (!paths.sums_codes) reader_.decode();
  const std::optional<Codes> codes = paths.sums_codes ? reader_.codes() : reader_.decoded_codes();
  if (!codes) return std::nullopt;
  const int selected = reader_.selected_count();
  const auto add_all = [&] {
    return add_lanes(*codes, plan_.masks.empty() ? nullptr : &reader_.selected(), selected);
  };
  if (!paths.non_finite) return add_all() ? std::optional(selected) : std::nullopt;
  if (all_finite_.succeeds(add_all)) return selected;  // Every way adds alike.
  LaneSet finite = reader_.selected() & ~reader_.actual_above(paths.non_finite->actual.largest);
  int count = 0;
  const auto add_finite = [&] {
    count = kernels_.count(finite);
    return count == 0 || add_lanes(*codes, &finite, count);
  };
  if (finite_references_.succeeds(add_finite)) return count;
  finite = finite & ~reader_.expected_above(paths.non_finite->expected.largest);
  return add_finite() ? std::optional(count) : std::nullopt;
}

bool Recorder::record_whole_sums() {
  return add_lanes(reader_.codes(), nullptr, reader_.words() * kWordLanes);
}

void Recorder::end_chunk() {
  if (summed_ == 0) return;
  tally_.raw_sums.merge(RawSums(sums_, std::exchange(summed_, 0), is_actual_zero_));
  const bool has_difference = sums_.has_difference;  // The quickest loops wait until it is known.
  sums_ = {};
  sums_.has_difference = has_difference;
}

void Recorder::finish() {
  if (histogram_cache_) histogram_cache_->flush();
}

bool Recorder::record_sums() {
  const std::optional<int> added = plan_.takes_raw_sums ? add_raw_sums() : std::nullopt;
  const bool needs_moments = plan_.needs_moments && !added;
  if (needs_moments || plan_.dot_product || plan_.scatter || !tally_.rows.empty())
    record_decoded_sums(needs_moments);
  return added == reader_.selected_count();
}

void Recorder::record_decoded_sums(bool needs_moments) {
  reader_.decode();
  const int words = reader_.words();
  if (const auto& node = plan_.dot_product) {
    const double* bounds = reader_.buffer(node->bounds).real();
    record_dot_errors(
        kernels_.sum_dot_errors(node->applied, reader_.real(), bounds, reader_.selected(), words));
  }
  if (!plan_.scatter && !needs_moments && tally_.rows.empty()) return;

  const LaneSet finite = reader_.selected() & ~reader_.find_non_finite().lanes;
  if (plan_.scatter) record_scatter(finite);
  if (!tally_.rows.empty()) record_rows(finite);
  if (!needs_moments) return;
  tally_.moments.merge(Moments::of_block(kernels_, reader_.real(), finite, words));
  if (!plan_.complex()) return;
  tally_.moments.merge(Moments::of_block(kernels_, reader_.imaginary(), finite, words));
}

void Recorder::record_rows(const LaneSet& finite) {
  bool counts[kBlockLanes];
  const bool are_all_finite = kernels_.count(finite) == reader_.block().count();
  if (!are_all_finite) {
    std::ranges::fill(counts, false);
    for_each_lane(finite, [&](int lane) { counts[lane] = true; });
  }
  const Block& block = reader_.block();
  const std::int64_t stride = plan_.walk.column_stride(plan_.index_track());
  const auto add = [&](const Pairs& pairs) {
    for (RowSums& rows : tally_.rows) {
      for (int lane = 0; lane < block.count(); lane += block.columns) {
        rows.add(kernels_,
                 {reader_.index(lane), stride, block.columns, pairs.actual + lane,
                  pairs.expected + lane, pairs.difference ? pairs.difference + lane : nullptr,
                  are_all_finite ? nullptr : counts + lane});
      }
    }
  };
  add(reader_.real());
  if (plan_.complex()) add(reader_.imaginary());
}

void Recorder::record_scatter(const LaneSet& finite) {
  alignas(64) double terms[kBlockLanes], weights[kBlockLanes];
  tally_.scatter.add(kernels_.sum_scatter(plan_.scatter_precision, reader_.real(),
                                          reader_.bounds(*plan_.scatter), finite, reader_.words(),
                                          terms, weights));
  tally_.scatter_count += kernels_.count(finite);
  const Block& block = reader_.block();
  const std::int64_t stride = plan_.walk.column_stride(plan_.index_track());
  for (int lane = 0; lane < block.count(); lane += block.columns) {
    tally_.scatter_by_group.add(reader_.index(lane), stride, block.columns, terms + lane,
                                weights + lane);
  }
}

NonFinite Recorder::non_finite_among(const BlockVerdicts& verdicts) const {
  return verdicts.is_surely_finite && !plan_.complex() ? NonFinite{} : reader_.find_non_finite();
}

void Recorder::histogram(const BlockVerdicts& verdicts) {
  const HistogramInput input{
      .precision = plan_.precision,
      .real = reader_.real(),
      .imaginary = reader_.imaginary(),
      .sizes = (plan_.complex() ? reader_.moduli() : reader_.real()).expected,
      .selected = reader_.selected(),
      .finite = ~non_finite_among(verdicts).lanes,
      .codes = reader_.codes(),
      .actual_bytes = reader_.actual().element_bytes(),
      .expected_bytes = reader_.expected().element_bytes()};
  if (!histogram_cache_) histogram_cache_.emplace(plan_.precision, *tally_.histogram);
  HistogramPlaces places;
  kernels_.place_in_histogram(input, verdicts, reader_.words(), histogram_cache_->counters(),
                              places);
  histogram_cache_->count_misses(places);
  if (places.has_bins)
    tally_.histogram->count(places, verdicts.allowed, input.selected & input.finite);
  const Block& block = reader_.block();
  const std::int64_t stride = plan_.walk.column_stride(plan_.index_track());
  for (int lane = 0; lane < block.count(); lane += block.columns) {
    tally_.histogram->map(std::span(places.levels + lane, block.columns), reader_.index(lane),
                          stride);
  }
}

void Recorder::record_verdicts(const BlockVerdicts& verdicts) {
  if (tally_.histogram) histogram(verdicts);
  if (any(verdicts.unproven))
    tally_.unproven += kernels_.count(verdicts.unproven & reader_.selected());
  if (double& used = tally_.maxima.tolerance_used; used < 1) {
    used = std::max(used, kernels_.tolerance_used(verdicts, reader_.selected(), reader_.words()));
  }
}

void Recorder::count_non_finite_mismatches(const LaneSet& failed, const LaneSet& nan) {
  const int count = kernels_.count(failed), nans = kernels_.count(nan);
  count_mismatches(failed, count);
  tally_.nan_mismatches += nans;
  tally_.inf_mismatches += count - nans;
}

void Recorder::mark(const LaneSet& failed) {
  if (const Backlog* backlog = reader_.backlog()) {
    return for_each_lane(failed,
                         [&](int lane) { plan_.request.marks[backlog->mark_offset(lane)] = 1; });
  }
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
  const NonFinite found = non_finite_among(verdicts);
  const LaneSet non_finite = failed & found.lanes;
  count_mismatches(failed & ~non_finite, kernels_.count(failed & ~non_finite));
  tally_.flushed_mismatches += kernels_.count(failed & verdicts.passed_if_flushing);
  keep_first(failed, verdicts, tally_.first);
  if (any(non_finite)) {
    count_non_finite_mismatches(non_finite, failed & found.nan);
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
