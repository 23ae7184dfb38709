#include "sweep/examine.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <span>
#include <utility>

#include "engine/fast_paths/backoff.hpp"
#include "sweep/failures.hpp"
#include "sweep/graded_block.hpp"

namespace ulpcheck::sweep {
namespace {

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

// tfloat32 is stored as a float32, and so may hold values outside its format.
bool may_have_plain_blocks(const Judge& judge, const Grading& grading) {
  const Format& format = judge.format();
  const bool stays_in_format =
      &judge.stored() == &format && (format.bytes != 4 || format.fraction_bits == 23);
  return stays_in_format && format.bits < 64 && grading.least == 0;
}

class Examiner {
 public:
  Examiner(const Setting& setting, const Batch& batch, const Results& results, Bars bars)
      : setting_(setting),
        kernels_(setting.kernels),
        batch_(batch),
        results_(results),
        block_(kernels_, setting.judge, batch, results_),
        may_be_plain_(may_have_plain_blocks(setting.judge, block_.grading())),
        failures_(setting, batch, results_, block_, bars.ratio, may_be_plain_),
        bar_(bars.ulps) {
    if (!failures_.judges_all())
      skimming_ = skimming_for(setting.judge, batch, block_.grading().margin, bar_);
  }

  Examined run() && {
    cut_into_segments();
    if (setting_.signalling_nans_may_spread) spread_signalling_nans();
    for (Segment& segment : segments_) grade(segment);
    failures_.record(segments_, found_);
    add_up_segments();
    return std::move(found_);
  }

 private:
  static_assert(std::ranges::equal(kSkimmedHalfUlps, std::span(kUlpSteps).first<kSkimmedSteps>(),
                                   [](int halves, double ulps) { return halves == 2 * ulps; }));

  void cut_into_segments();
  void add_up_segments();
  void spread_signalling_nans();
  void grade(Segment& segment);
  bool record_skimmed(const Skimmed& skimmed, Counts& counts);
  void grade(int begin, int count, Counts& counts);
  void record_grades(bool is_plain, Counts& counts);
  int record_oddities(const LaneSet& lanes, Counts& counts);
  void record_largest(Counts& counts);

  const Setting& setting_;
  const Kernels& kernels_;
  const Batch& batch_;
  Results results_;
  GradedBlock block_;
  const bool may_be_plain_;
  Failures failures_;
  double bar_;
  std::optional<Skimming> skimming_;
  Backoff skimmed_blocks_, plain_blocks_;
  std::vector<double> own_expected_;
  std::vector<Segment> segments_;
  Examined found_;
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
      block_.load(begin, count);
      for (int lane = 0; lane < count; ++lane) {
        if (std::isnan(block_.actual(lane))) own_expected_[begin + lane] = NAN;
      }
    }
  }
}

void Examiner::grade(Segment& segment) {
  Skimmed skimmed;
  double most_skimmed = -1;
  int worst_skimmed = 0;
  for (int begin = segment.begin; begin < segment.end; begin += kBlockLanes) {
    const int count = std::min(kBlockLanes, segment.end - begin);
    const auto skim = [&] {
      const std::byte* codes = results_.actual + begin * sizeof(float);
      return kernels_.skim(*skimming_, codes, results_.expected + begin, skimmed) &&
             record_skimmed(skimmed, segment.counts);
    };
    if (!skimming_ || count < kBlockLanes || !skimmed_blocks_.succeeds(skim)) {
      grade(begin, count, segment.counts);
    } else if (skimmed.most_ulps > most_skimmed) {
      most_skimmed = skimmed.most_ulps, worst_skimmed = begin;
    }
  }
  if (most_skimmed < 0) return;
  block_.load(worst_skimmed, kBlockLanes);
  block_.grade_plainly();
  segment.counts.merge({0, 0, 0, 0, block_.largest(), {}, {}});
}

// Records nothing and returns false if a lane of the block may have to be listed or judged.
bool Examiner::record_skimmed(const Skimmed& skimmed, Counts& counts) {
  if (skimmed.most_ulps > bar_ || !failures_.add_skimmed(*skimming_, skimmed)) return false;
  counts.misrounded += skimmed.beyond[0];
  found_.findings.max_abs_error = std::max(found_.findings.max_abs_error, skimmed.most_error);
  int left = kBlockLanes;
  for (int step = 0; step <= kSkimmedSteps; ++step) {
    const int beyond = step < kSkimmedSteps ? skimmed.beyond[step] : 0;
    found_.findings.distribution[step] += std::exchange(left, beyond) - beyond;
  }
  return true;
}

void Examiner::grade(int begin, int count, Counts& counts) {
  block_.load(begin, count);
  const bool is_plain =
      may_be_plain_ && plain_blocks_.succeeds([&] { return block_.grade_plainly(); });
  if (!is_plain) block_.grade();
  record_grades(is_plain, counts);
  failures_.add_graded(is_plain);
  const Grades& grades = block_.grades();
  found_.findings.max_abs_error = std::max(found_.findings.max_abs_error, grades.most_error);
  if (grades.most_ulps >= 0) record_largest(counts);
}

void Examiner::record_grades(bool is_plain, Counts& counts) {
  const Grades& grades = block_.grades();
  const LaneSet lanes = first_lanes(block_.count());
  const int misrounded = kernels_.count(grades.misrounded & lanes);
  counts.misrounded += misrounded;
  const int unbounded = is_plain ? 0 : record_oddities(lanes, counts);

  auto& distribution = found_.findings.distribution;
  distribution.back() += unbounded;
  int left = block_.count() - unbounded;
  for (std::size_t step = 0; left > 0; ++step) {
    int beyond = 0;
    if (step < kUlpSteps.size() && grades.most_ulps > kUlpSteps[step]) {
      const bool is_known = step == 0 && is_plain;  // Just the misrounded are beyond half a ULP.
      beyond = is_known ? misrounded
                        : kernels_.count_above(grades.ulps, kUlpSteps[step], block_.words());
    }
    distribution[step] += left - beyond;
    left = beyond;
  }
}

// Records what a plain block does not have. Returns how many of its errors are unbounded.
int Examiner::record_oddities(const LaneSet& lanes, Counts& counts) {
  const Grades& grades = block_.grades();
  for_each_lane(grades.doubtful & lanes,
                [&](int lane) { found_.doubts.push_back(block_.begin() + lane); });
  if (const LaneSet wrong_zeros = grades.wrong_zeros & lanes; any(wrong_zeros)) {
    counts.wrong_zero_signs += kernels_.count(wrong_zeros);
    counts.merge({0, 0, 0, 0, {}, {}, block_.case_of(first_of(wrong_zeros))});
  }
  return kernels_.count(grades.unbounded & lanes);
}

void Examiner::record_largest(Counts& counts) {
  const Grades& grades = block_.grades();
  const double most = grades.most_ulps;
  if (!counts.largest || most > counts.largest->ulps) counts.largest = block_.largest();
  if (most < bar_ || (most == bar_ && batch_.is_ordered())) return;

  // From the last lane down, as an error that grows would otherwise displace each one before it.
  std::vector<Case>& largest = found_.findings.largest;
  LaneSet lanes = block_.ulps_between(bar_, INFINITY);
  bool lanes_are_stale = true;  // One more filter, once the bar has risen, drops nearly all.
  for (int lane; (lane = pop_last(lanes)) >= 0;) {
    if (grades.ulps[lane] < bar_) {
      if (std::exchange(lanes_are_stale, false))
        lanes = lanes & block_.ulps_between(bar_, INFINITY);
      continue;
    }
    const bool ties = largest.size() == kWorstKept && grades.ulps[lane] == largest.back().ulps;
    if (ties && largest.back().point < batch_.point(block_.begin() + lane)) continue;
    found_.findings.add_to_largest(block_.case_of(lane));
    if (largest.size() == kWorstKept) bar_ = std::max(bar_, largest.back().ulps);
  }
}

}  // namespace

Examined examine(const Setting& setting, const Batch& batch, Results results, Bars bars) {
  return std::move(*std::make_unique<Examiner>(setting, batch, results, bars)).run();
}

}  // namespace ulpcheck::sweep
