#include "sweep/examine.hpp"

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <cstring>
#include <functional>
#include <memory>
#include <span>
#include <utility>

#include "engine/applied_rule.hpp"
#include "engine/fast_paths/backoff.hpp"
#include "kernels/lane_set.hpp"
#include "sweep/failing_ranges.hpp"

namespace ulpcheck::sweep {
namespace {

Grading grading_for(const Format& format, double slack) {
  const bool has_sign = format.fields == Fields::kSignExponentFraction;
  return {.precision = make_precision(format, *find_format("float64")),
          .least = format.fields == Fields::kExponentOnly ? ulp(format, 0) : 0,
          .overflow = format.max + ulp(format, format.max) / 2,
          .slack = slack,
          .margin = std::ldexp(slack, format.fraction_bits + 2) + 0x1p-30,
          .has_signed_zero = has_sign && format.specials != Specials::kNanAtNegativeZero};
}

// Nothing unless the results are float32, in the order of their inputs. The limit is left out while
// no error has come near it.
std::optional<Skimming> skimming_for(const Judge& judge, const Batch& batch, double margin,
                                     double bar) {
  const Format& format = judge.format();
  if (format.fraction_bits != 23 || !batch.is_ordered() || margin > 0x1p-10) return std::nullopt;
  const double halves = 2 * judge.only_ulps().value_or(0);
  const bool has_limit = halves < std::min(2 * bar + 1, 15.0) && halves == std::floor(halves);
  return Skimming{2 * margin + 0x1p-26, has_limit ? static_cast<int>(halves) : 0};
}

// Consecutive lanes that lie in one bin of each argument.
struct Segment {
  int begin, end;
  int bins[kMostArguments];
  InputKind kind;
  Counts counts;
};

// A lane whose verdict, or whose rank among the worst, is left to the judge.
struct Suspect {
  int lane, block, lane_in_block;
};

class Examiner {
 public:
  Examiner(const Setting& setting, const Batch& batch, const Results& results, Bars bars)
      : setting_(setting),
        kernels_(setting.kernels),
        judge_(setting.judge),
        batch_(batch),
        results_(results),
        grading_(grading_for(judge_.format(), results.slack)),
        only_ulps_(judge_.only_ulps()),
        bar_(bars.ulps),
        ratio_bar_(bars.ratio) {
    const Format& format = judge_.format();
    // tfloat32 is stored as a float32, and so may hold values outside its format.
    const bool stays_in_format =
        &judge_.stored() == &format && (format.bytes != 4 || format.fraction_bits == 23);
    may_be_plain_ = stays_in_format && format.bits < 64 && grading_.least == 0;
    // Only the engine finds a code with stray bits.
    needs_judge_ = !may_be_plain_ || format.bits < 8 || judge_.uses_bits() ||
                   judge_.sure_ulps_if_normal() == 0;
    if (!needs_judge_) skimming_ = skimming_for(judge_, batch, grading_.margin, bar_);
    if (judge_.uses_bits()) right_.resize(results.count);
  }

  Examined run() && {
    cut_into_segments();
    if (setting_.signalling_nans_may_spread) spread_signalling_nans();
    failed_.reserve(results_.count / kBlockLanes + segments_.size());
    for (Segment& segment : segments_) grade(segment);
    if (needs_judge_) {
      judge_all();
    } else if (!suspects_.empty()) {
      judge_suspects();
    }
    if (found_.doubts.empty()) record_mismatches();
    add_up_segments();
    return std::move(found_);
  }

 private:
  static_assert(std::ranges::equal(kSkimmedHalfUlps, std::span(kUlpSteps).first<kSkimmedSteps>(),
                                   [](int halves, double ulps) { return halves == 2 * ulps; }));

  void cut_into_segments();
  void add_up_segments();
  void spread_signalling_nans();
  void load(int begin, int count);
  void grade(Segment& segment);
  bool record_skimmed(const Skimmed& block, Counts& counts);
  void grade(int begin, int count, Counts& counts);
  bool surely_passes(int words) const;
  bool is_clear_of_the_limit(int words) const;
  std::optional<LaneSet> ordinary_failures(int words) const;
  void grade_by_fractions(int begin, int count);
  void record_grades(int begin, int count, bool is_plain, Counts& counts);
  int record_oddities(int begin, const LaneSet& lanes, Counts& counts);
  void record_largest(int begin, int count, Counts& counts);
  void find_failures(int begin, int count, bool is_clear);
  void judge_all();
  void judge_suspects();
  template <typename LaneOf>
  Verdicts judge(const Results& results, LaneOf lane_of);
  void record_mismatches();
  Case largest_in_block(int begin, int count) const;
  Case case_in_block(int begin, int lane) const;
  Case case_at(int lane);

  const Setting& setting_;
  const Kernels& kernels_;
  const Judge& judge_;
  const Batch& batch_;
  Results results_;
  const Grading grading_;
  const std::optional<double> only_ulps_;
  double bar_;
  const double ratio_bar_;
  bool may_be_plain_;
  std::optional<Skimming> skimming_;
  Backoff skimmed_blocks_, plain_blocks_;
  bool needs_judge_;               // For the whole batch, and not just for its suspects.
  bool slack_may_matter_ = false;  // To any verdict so far.
  std::vector<std::uint8_t> right_;
  std::vector<double> own_expected_;
  std::vector<Segment> segments_;
  std::vector<LaneSet> failed_;  // For each block of each segment.
  std::vector<Suspect> suspects_;
  Examined found_;

  // The block at hand, with NaN references after its last lane.
  Pairs pairs_{};
  alignas(64) double actual_[kBlockLanes], expected_[kBlockLanes];
  Grades grades_;
};

void Examiner::cut_into_segments() {
  for (int lane = 0; lane < results_.count; lane = segments_.back().end) {
    Segment segment{lane, 0, {}, InputKind::kNormal, {}};
    const Point point = batch_.point(lane);
    Point low{}, high{};
    for (int argument = 0; argument < batch_.arity(); ++argument) {
      const Bins& bins = setting_.bins[argument];
      const int bin = segment.bins[argument] = bins.find(point[argument]);
      low[argument] = bins.first(bin), high[argument] = bins.last(bin);
      segment.kind = std::max(segment.kind, bins.kind(bin));
    }
    segment.end = batch_.end_of_run(lane, low, high);
    segment.counts.checked = segment.end - lane;
    segments_.push_back(segment);
  }
}

void Examiner::add_up_segments() {
  for (const Segment& segment : segments_) {
    found_.by_kind[static_cast<int>(segment.kind)].merge(segment.counts);
    for (int argument = 0; argument < batch_.arity(); ++argument) {
      found_.by_bin[argument][segment.bins[argument]].merge(segment.counts);
    }
  }
}

void Examiner::spread_signalling_nans() {
  for (const Segment& segment : segments_) {
    if (segment.kind != InputKind::kSignallingNan) continue;
    if (own_expected_.empty()) {
      own_expected_.assign(results_.expected, results_.expected + results_.count);
      results_.expected = own_expected_.data();
    }
    for (int begin = segment.begin; begin < segment.end; begin += kBlockLanes) {
      const int count = std::min(kBlockLanes, segment.end - begin);
      load(begin, count);
      for (int lane = 0; lane < count; ++lane) {
        if (std::isnan(actual_[lane])) own_expected_[begin + lane] = NAN;
      }
    }
  }
}

void Examiner::load(int begin, int count) {
  const Format& stored = judge_.stored();
  const std::byte* codes = results_.actual + std::ptrdiff_t{begin} * stored.bytes;
  const int words = words_for(count), padded = words * kWordLanes;
  pairs_ = {actual_, results_.expected + begin};
  if (count == padded) {
    kernels_.decode(stored, codes, words, actual_);
    return;
  }
  alignas(64) std::byte copy[kBlockLanes * sizeof(double)];
  std::memcpy(copy, codes, count * stored.bytes);
  std::memset(copy + count * stored.bytes, 0, (padded - count) * stored.bytes);
  kernels_.decode(stored, copy, words, actual_);
  std::copy_n(pairs_.expected, count, expected_);
  std::fill(actual_ + count, actual_ + padded, NAN);
  std::fill(expected_ + count, expected_ + padded, NAN);
  pairs_.expected = expected_;
}

void Examiner::grade(Segment& segment) {
  Skimmed block;
  double most_skimmed = -1;
  int worst_skimmed = 0;
  for (int begin = segment.begin; begin < segment.end; begin += kBlockLanes) {
    const int count = std::min(kBlockLanes, segment.end - begin);
    const auto skim = [&] {
      const std::byte* codes = results_.actual + begin * sizeof(float);
      return kernels_.skim(*skimming_, codes, results_.expected + begin, block) &&
             record_skimmed(block, segment.counts);
    };
    if (!skimming_ || count < kBlockLanes || !skimmed_blocks_.succeeds(skim)) {
      grade(begin, count, segment.counts);
    } else if (block.most_ulps > most_skimmed) {
      most_skimmed = block.most_ulps, worst_skimmed = begin;
    }
  }
  if (most_skimmed < 0) return;
  load(worst_skimmed, kBlockLanes);
  kernels_.grade_plainly(grading_, pairs_, kBlockWords, grades_);
  segment.counts.merge({0, 0, 0, 0, largest_in_block(worst_skimmed, kBlockLanes), {}, {}});
}

// Records nothing and returns false if a lane of the block may have to be listed or judged.
bool Examiner::record_skimmed(const Skimmed& block, Counts& counts) {
  const double limit = skimming_->half_ulps_allowed / 2.0;
  const bool has_failures = limit > 0 && block.most_ulps > limit;
  const bool has_verdicts =
      has_failures ? block.most_ulps < ratio_bar_ * limit
                   : limit > 0 || block.most_ulps * (1 + 0x1p-30) + skimming_->margin <=
                                      judge_.sure_ulps_if_normal();
  if (!has_verdicts || block.most_ulps > bar_) return false;
  failed_.push_back(has_failures ? block.failed : LaneSet{});
  counts.misrounded += block.beyond[0];
  found_.findings.max_abs_error = std::max(found_.findings.max_abs_error, block.most_error);
  int left = kBlockLanes;
  for (int step = 0; step <= kSkimmedSteps; ++step) {
    const int beyond = step < kSkimmedSteps ? block.beyond[step] : 0;
    found_.findings.distribution[step] += std::exchange(left, beyond) - beyond;
  }
  return true;
}

void Examiner::grade(int begin, int count, Counts& counts) {
  load(begin, count);
  const int words = words_for(count);
  const auto grade_plainly = [&] {
    return kernels_.grade_plainly(grading_, pairs_, words, grades_);
  };
  const bool is_plain = may_be_plain_ && plain_blocks_.succeeds(grade_plainly);
  const bool is_clear = is_plain && is_clear_of_the_limit(words);
  slack_may_matter_ |= !is_clear;
  if (!is_plain) {
    kernels_.grade(grading_, pairs_, words, grades_);
    if (results_.fractions) grade_by_fractions(begin, count);
  }
  record_grades(begin, count, is_plain, counts);
  const std::size_t suspects_before = suspects_.size();
  if (!needs_judge_) find_failures(begin, count, is_clear);
  const bool is_judged = needs_judge_ || suspects_.size() > suspects_before;
  if (is_judged && grades_.most_error >= grading_.precision.min_ulp) {
    const double dwarfed = grades_.most_error * DBL_EPSILON;
    results_.may_dwarf_references |=
        any(kernels_.in_range(pairs_.expected, -dwarfed, dwarfed, words));
  }
  found_.findings.max_abs_error = std::max(found_.findings.max_abs_error, grades_.most_error);
  if (grades_.most_ulps >= 0) record_largest(begin, count, counts);
}

// Whether the finite pairs of the block that has been graded do.
bool Examiner::surely_passes(int words) const {
  const double ulps = grades_.most_ulps * (1 + 0x1p-30) + grading_.margin;
  const double normal = grading_.precision.min_normal;
  return ulps <= judge_.sure_ulps() ||
         (ulps <= judge_.sure_ulps_if_normal() &&
          (grades_.least_reference > normal ||
           !any(kernels_.in_range(pairs_.expected, -normal, normal, words))));
}

// For a plain block. It has no tie, and no wrong result with its reference at the edge of a binade.
bool Examiner::is_clear_of_the_limit(int words) const {
  const std::optional<double>& limit = only_ulps_;
  if (!limit || *limit == 0.5) return limit.has_value();
  const double margin = 2 * grading_.margin + *limit * 0x1p-30;
  return grades_.most_ulps < *limit - margin ||
         !any(kernels_.in_range(grades_.ulps, *limit - margin, *limit + margin, words));
}

// For a block that is clear of the limit. Nothing if a failure may be a flushed or a saturated
// result, which its ULPs alone do not show.
std::optional<LaneSet> Examiner::ordinary_failures(int words) const {
  const double limit = *only_ulps_, size = grades_.least_reference;
  const Precision& format = grading_.precision;
  if (size == 0 || size > format.max / 4) return std::nullopt;
  return limit == 0.5 ? grades_.misrounded
                      : kernels_.in_range(grades_.ulps, limit, INFINITY, words);
}

// Takes the verdicts that the grades of the block show. The judge gets the other lanes, and the
// failures that may be among the worst.
void Examiner::find_failures(int begin, int count, bool is_clear) {
  const int words = words_for(count), block = static_cast<int>(failed_.size());
  LaneSet& failed = failed_.emplace_back();
  LaneSet suspects = first_lanes(count);
  if (!any(grades_.special & suspects) && surely_passes(words)) return;
  if (const std::optional<LaneSet> found = is_clear ? ordinary_failures(words) : std::nullopt) {
    failed = *found;
    const double least = ratio_bar_ * *only_ulps_;
    if (grades_.most_ulps < least) return;
    suspects = failed & kernels_.in_range(grades_.ulps, least, INFINITY, words);
  }
  for_each_lane(suspects, [&](int lane) { suspects_.push_back({begin + lane, block, lane}); });
  needs_judge_ = std::ssize(suspects_) > std::min(results_.count / 4, 4 * kBlockLanes);
}

// Corrects the grades of float64 results for the part of each reference that was cut off.
void Examiner::grade_by_fractions(int begin, int count) {
  grades_.most_ulps = -1, grades_.most_error = 0;
  for (int lane = 0; lane < count; ++lane) {
    const double actual = actual_[lane], cut = pairs_.expected[lane];
    const double fraction = results_.fractions[begin + lane], unit = ulp(judge_.format(), cut);
    const bool is_odd = std::bit_cast<std::uint64_t>(cut) & 1;
    if (fraction > 0 && std::isfinite(cut)) {
      const bool rounds_up = fraction > 0.5 || (fraction == 0.5 && is_odd);
      const double nearest = grades_.nearest[lane] =
          rounds_up ? cut + std::copysign(unit, cut) : cut;
      const bool is_right = actual == nearest;
      assign(grades_.misrounded, lane, !is_right);
      assign(grades_.wrong_zeros, lane, is_right && std::signbit(actual) != std::signbit(nearest));
      assign(grades_.unbounded, lane, !is_right && !std::isfinite(actual));
      if (std::isfinite(actual)) {
        grades_.ulps[lane] = std::abs((actual - cut) / unit - std::copysign(fraction, cut));
      }
    }
    if (std::isnan(grades_.ulps[lane])) continue;
    const double ulps = grades_.ulps[lane],
                 error = std::isinf(ulps) ? std::abs(actual - cut) : ulps * unit;
    grades_.most_ulps = std::max(grades_.most_ulps, ulps);
    if (ulps > kLastBit) grades_.most_error = std::max(grades_.most_error, error);
  }
}

void Examiner::record_grades(int begin, int count, bool is_plain, Counts& counts) {
  const LaneSet lanes = first_lanes(count);
  const int misrounded = kernels_.count(grades_.misrounded & lanes);
  counts.misrounded += misrounded;
  if (!right_.empty()) {
    for_each_lane(lanes & ~(grades_.misrounded | grades_.wrong_zeros),
                  [&](int lane) { right_[begin + lane] = 1; });
  }
  const int unbounded = is_plain ? 0 : record_oddities(begin, lanes, counts);

  auto& distribution = found_.findings.distribution;
  distribution.back() += unbounded;
  int left = count - unbounded;
  for (std::size_t step = 0; left > 0; ++step) {
    int beyond = 0;
    if (step < kUlpSteps.size() && grades_.most_ulps > kUlpSteps[step]) {
      const bool is_known = step == 0 && is_plain;  // Just the misrounded are beyond half a ULP.
      beyond = is_known ? misrounded
                        : kernels_.count_above(grades_.ulps, kUlpSteps[step], words_for(count));
    }
    distribution[step] += left - beyond;
    left = beyond;
  }
}

// Records what a plain block does not have. Returns how many of its errors are unbounded.
int Examiner::record_oddities(int begin, const LaneSet& lanes, Counts& counts) {
  for_each_lane(grades_.doubtful & lanes, [&](int lane) { found_.doubts.push_back(begin + lane); });
  if (const LaneSet wrong_zeros = grades_.wrong_zeros & lanes; any(wrong_zeros)) {
    counts.wrong_zero_signs += kernels_.count(wrong_zeros);
    counts.merge({0, 0, 0, 0, {}, {}, case_in_block(begin, first_of(wrong_zeros))});
  }
  return kernels_.count(grades_.unbounded & lanes);
}

void Examiner::record_largest(int begin, int count, Counts& counts) {
  const double most = grades_.most_ulps;
  const auto from = [&](double ulps) {
    return kernels_.in_range(grades_.ulps, ulps, INFINITY, words_for(count));
  };
  if (!counts.largest || most > counts.largest->ulps)
    counts.largest = largest_in_block(begin, count);
  if (most < bar_ || (most == bar_ && batch_.is_ordered())) return;

  // From the last lane down, as an error that grows would otherwise displace each one before it.
  std::vector<Case>& largest = found_.findings.largest;
  LaneSet lanes = from(bar_);
  bool lanes_are_stale = true;  // One more filter, once the bar has risen, drops nearly all.
  for (int lane; (lane = pop_last(lanes)) >= 0;) {
    if (grades_.ulps[lane] < bar_) {
      if (std::exchange(lanes_are_stale, false)) lanes = lanes & from(bar_);
      continue;
    }
    const bool ties = largest.size() == kWorstKept && grades_.ulps[lane] == largest.back().ulps;
    if (ties && largest.back().point < batch_.point(begin + lane)) continue;
    found_.findings.add_to_largest(case_in_block(begin, lane));
    if (largest.size() == kWorstKept) bar_ = std::max(bar_, largest.back().ulps);
  }
}

Case Examiner::largest_in_block(int begin, int count) const {
  const double most = grades_.most_ulps;
  return case_in_block(begin,
                       first_of(kernels_.in_range(grades_.ulps, most, INFINITY, words_for(count))));
}

Case Examiner::case_in_block(int begin, int lane) const {
  const double expected = results_.fractions ? grades_.nearest[lane] : pairs_.expected[lane];
  return {batch_.point(begin + lane), actual_[lane], expected, grades_.ulps[lane]};
}

Case Examiner::case_at(int lane) {
  load(lane, 1);
  kernels_.grade(grading_, pairs_, 1, grades_);
  if (results_.fractions) grade_by_fractions(lane, 1);
  return case_in_block(lane, 0);
}

// Records all but the marks. lane_of(i) is the lane in the batch of result i.
template <typename LaneOf>
Verdicts Examiner::judge(const Results& results, LaneOf lane_of) {
  Verdicts verdicts = judge_.judge(results, right_.data());
  if (results.slack > 0 && slack_may_matter_) {
    for (const int doubt : judge_.doubts(results, right_.data(), verdicts)) {
      found_.doubts.push_back(lane_of(doubt));
    }
  }
  found_.findings.flushed_mismatches = verdicts.tally.flushed_mismatches;
  for (const Mismatch& found : verdicts.tally.worst) {
    const Case where = case_at(lane_of(static_cast<int>(found.rank.index)));
    found_.findings.add_to_worst({where, found.rank, found.error, found.allowed});
  }
  return verdicts;
}

void Examiner::judge_all() {
  const Verdicts verdicts = judge(results_, std::identity());
  failed_.clear();
  if (verdicts.tally.mismatches == 0) return;
  const auto* marks = reinterpret_cast<const std::byte*>(verdicts.failed.data());
  for (const Segment& segment : segments_) {
    for (int begin = segment.begin; begin < segment.end; begin += kBlockLanes) {
      failed_.push_back(kernels_.nonzero_bytes(marks + begin, kBlockWords));
    }
  }
}

void Examiner::judge_suspects() {
  const int count = static_cast<int>(suspects_.size()), bytes = judge_.stored().bytes;
  std::vector<std::byte> actual(count * bytes);
  std::vector<double> expected(count);
  for (int i = 0; i < count; ++i) {
    std::memcpy(&actual[i * bytes], results_.actual + suspects_[i].lane * bytes, bytes);
    expected[i] = results_.expected[suspects_[i].lane];
  }
  Results few = results_;
  few.count = count, few.actual = actual.data(), few.expected = expected.data();
  const Verdicts verdicts = judge(few, [&](int i) { return suspects_[i].lane; });
  for (int i = 0; i < count; ++i) {
    assign(failed_[suspects_[i].block], suspects_[i].lane_in_block, verdicts.failed[i]);
  }
}

void Examiner::record_mismatches() {
  if (failed_.empty()) return;
  FailingRanges ranges(batch_, found_.findings.ranges);
  auto next = failed_.begin();
  for (Segment& segment : segments_) {
    Counts& counts = segment.counts;
    for (int begin = segment.begin; begin < segment.end; begin += kBlockLanes) {
      const int count = std::min(kBlockLanes, segment.end - begin);
      const LaneSet failed = *next++ & first_lanes(count);
      const int mismatches = kernels_.count(failed);
      if (mismatches == 0) continue;
      if (!counts.first_mismatch) counts.first_mismatch = case_at(begin + first_of(failed));
      counts.mismatches += mismatches;
      const bool are_numbers = segment.kind < InputKind::kQuietNan;  // A NaN lies in no range.
      if (are_numbers) ranges.add(begin, count, failed, mismatches);
    }
  }
}

}  // namespace

Examined examine(const Setting& setting, const Batch& batch, Results results, Bars bars) {
  return std::move(*std::make_unique<Examiner>(setting, batch, results, bars)).run();
}

}  // namespace ulpcheck::sweep
