#include "engine/fast_paths/ladder.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace ulpcheck {
namespace {

// Out of line, to keep the path of an ordinary block short.
template <typename T, typename Make>
[[gnu::cold, gnu::noinline]] void fill(std::optional<T>& slot, Make make) {
  slot.emplace(make());
}

template <typename T, typename Make>
const T& cached(std::optional<T>& slot, Make make) {
  if (!slot) fill(slot, make);
  return *slot;
}

template <typename Find>
[[gnu::noinline]] LaneSet find_in_both_parts(Codes codes, int words, Find find) {
  const LaneSet low = find(codes, std::min(words, kBlockWords));
  if (words <= kBlockWords) return whole_pairs(low, {});
  codes.actual.codes += kBlockLanes * sizeof(float);
  codes.expected.codes += kBlockLanes * sizeof(float);
  return whole_pairs(low, find(codes, words - kBlockWords));
}

}  // namespace

Ladder::Ladder(const Plan& plan, const Kernels& kernels, BlockReader& reader, Recorder& recorder,
               const Tally& tally)
    : plan_(plan),
      paths_(plan.fast_paths),
      rule_(deciding_rule(plan, paths_)),
      kernels_(kernels),
      reader_(reader),
      recorder_(recorder),
      tally_(tally),
      peaks_(plan.maxima_so_far),
      limits_(&limits_by_ties_[0]) {}

void Ladder::forget_limits() {
  const bool have_changed = std::memcmp(&peaks_, &tally_.maxima, sizeof peaks_) != 0;
  peaks_ = tally_.maxima;
  for (Limits& limits : limits_by_ties_) {
    limits.failures.clear();
    if (have_changed) limits.passes.clear();
  }
}

int Ladder::settle() {
  in_doubt_ = reader_.selected();
  doubts_ = reader_.selected_count();
  tried_non_finite_ = false;
  if (std::exchange(was_all_non_finite_, false)) {
    settle_non_finite();
    if (was_all_non_finite_) return doubts_;
  }
  if (paths_.by_distance &&
      climb<&Ladder::passes_by_distance, &Ladder::sort_by_distance>(by_distance_)) {
    return doubts_;
  }
  if (paths_.by_table && climb<&Ladder::passes_by_table, nullptr>(by_table_)) return doubts_;
  if (paths_.coarsely && climb<&Ladder::passes_coarsely, &Ladder::sort_coarsely>(coarsely_)) {
    return doubts_;
  }
  if (paths_.in_float32 &&
      climb<&Ladder::passes_in_float32, &Ladder::sort_in_float32>(in_float32_)) {
    return doubts_;
  }
  if (paths_.as_complex) {
    last_rung_ = &Ladder::passes_of<&Ladder::passes_as_complex>;
    remove((this->*last_rung_)(rule_));
  } else if (!plan_.complex()) {
    in_float64_.backoff = {};  // Any lane that the last rung settles is worth it.
    climb<&Ladder::passes_in_float64, &Ladder::sort_in_float64>(in_float64_);
    if (!paths_.in_float64 || !paths_.stays_in_range) last_rung_ = nullptr;  // It decodes.
  }
  return doubts_;
}

// Returns whether the rung left too few lanes for the next to be worth its cost.
template <Ladder::FindPasses find_passes, Ladder::Sort sort>
bool Ladder::climb(Rung& rung) {
  return rung.backoff.succeeds([&] {
    last_rung_ = &Ladder::passes_of<find_passes>;
    const auto seek_passes = [&] { remove(passes_of<find_passes>(rule_)); };
    std::optional<int> failures = rung.expects_failures ? settle_both_ways(sort) : std::nullopt;
    const bool began_by_sorting = failures.has_value();
    if (!began_by_sorting) seek_passes();
    if (doubts_ > rung.few) settle_non_finite();
    if (doubts_ > rung.few && began_by_sorting) seek_passes();  // It finds a few more.
    if (doubts_ > rung.few && !began_by_sorting) failures = settle_both_ways(sort);
    rung.expects_failures = failures > rung.few / 2;
    return doubts_ <= 2 * rung.few;
  });
}

void Ladder::remove(const LaneSet& settled) { doubts_ = kernels_.remove(settled, in_doubt_); }

template <Ladder::FindPasses find_passes>
inline LaneSet Ladder::passes_of(const RuleNode& node) {
  if (!node.members.empty()) return passes_of_members<find_passes>(node);
  return node.rule->bitwise ? LaneSet{} : (this->*find_passes)(node);
}

template <Ladder::FindPasses find_passes>
LaneSet Ladder::passes_of_members(const RuleNode& node) {
  const bool needs_one = node.rule->join != Rule::Join::kAll;
  LaneSet passes = needs_one ? LaneSet{} : ~LaneSet{};
  for (const RuleNode& member : node.members) {
    const LaneSet found = passes_of<find_passes>(member);
    passes = needs_one ? passes | found : passes & found;
    if (needs_one && !any(in_doubt_ & ~passes)) break;
  }
  return passes;
}

// Returns the number of failures, if it could sort. They need only be counted once the first
// mismatch and a full list of the worst are known.
std::optional<int> Ladder::settle_both_ways(Sort sort) {
  const Rank* rank = tally_.rank_to_beat();
  if (!sort || !paths_.finds_failures || !rank ||
      tally_.first->rank.index > reader_.lowest_index()) {
    return std::nullopt;
  }
  const Bar bar{*rank, rank->index < reader_.lowest_index()};
  if (std::exchange(limits_->bar_wins_ties, bar.wins_ties) != bar.wins_ties)
    limits_->failures.clear();
  limits_->failures.resize(plan_.single_rules);
  const Sorted sorted = sort_members(sort, rule_, bar);
  const int failures = recorder_.count_mismatches(in_doubt_ & sorted.failures);
  remove(sorted.passes | sorted.failures);
  was_all_failures_ = failures > kBlockLanes - 8;
  return failures;
}

// A mismatch ranks by the member that it misses by the least under kAny, and by the most under
// kAll. So one member must keep it below the bar under kAny, and each that it fails under kAll.
Sorted Ladder::sort_members(Sort sort, const RuleNode& node, const Bar& bar) {
  if (node.members.empty()) return (this->*sort)(node, bar);
  if (node.rule->join == Rule::Join::kAll) {
    LaneSet passes = ~LaneSet{}, settled = ~LaneSet{};
    for (const RuleNode& member : node.members) {
      const Sorted found = sort_members(sort, member, bar);
      passes = passes & found.passes;
      settled = settled & (found.passes | found.failures);
    }
    return {passes, settled & ~passes};
  }
  // Near zero only a floor keeps the ratio of an error to its allowance small.
  const RuleNode& ranking = *std::ranges::max_element(
      node.members, {}, [](const RuleNode& x) { return x.applied.params.absolute; });
  const Bar above_all_finite{{.finite = false, .index = 0}, true};
  Sorted sorted{{}, ~LaneSet{}};
  for (const RuleNode& member : node.members) {
    const Sorted found = sort_members(sort, member, &member == &ranking ? bar : above_all_finite);
    sorted = {sorted.passes | found.passes, sorted.failures & found.failures};
  }
  return sorted;
}

void Ladder::settle_non_finite() {
  if (!paths_.non_finite || std::exchange(tried_non_finite_, true)) return;
  const FastPaths::NonFinite& limits = *paths_.non_finite;
  non_finite_.succeeds([&] {
    const int before = doubts_;
    const LaneSet nan = in_doubt_ & reader_.actual_above(limits.actual.infinity);

    // Non-finite mismatches outrank all others, and among themselves the earliest do.
    const Rank* bar = tally_.rank_to_beat();
    if (limits.fails_up_to >= 0 && bar && !bar->finite && bar->index < reader_.lowest_index()) {
      const LaneSet non_finite =
          any(in_doubt_ & ~nan) ? in_doubt_ & reader_.actual_above(limits.actual.largest) : nan;
      const LaneSet failed = non_finite & ~reader_.expected_above(limits.fails_up_to);
      recorder_.count_non_finite_mismatches(failed, failed & nan);
      remove(failed);
    }
    if (limits.nan_pairs_pass && any(nan & in_doubt_)) {
      remove(nan & reader_.expected_above(limits.expected.infinity));
    }
    was_all_non_finite_ = before - doubts_ == reader_.selected_count();
    return doubts_ < before;
  });
}

// Whether the rule is Close, or Ulp on values that cannot be out of range.
bool Ladder::has_scalar_limits(const RuleNode& node) const {
  const Formula formula = node.applied.params.formula;
  return formula == Formula::kClose || (formula == Formula::kUlp && paths_.stays_in_range);
}

inline const CodeLimits& Ladder::code_limits(const RuleNode& node) {
  return cached(limits_->passes[node.number].codes,
                [&] { return make_code_limits(node.applied, limits_->maxima, plan_.format); });
}

const CodeLimits* Ladder::distance_limits() {
  const bool is_single = rule_.members.empty() && !rule_.rule->bitwise;
  return paths_.by_distance && is_single && has_scalar_limits(rule_) ? &code_limits(rule_)
                                                                     : nullptr;
}

bool Ladder::passes_like_the_last() {
  if (!last_rung_) return false;
  const bool was_by_distance = last_rung_ == &Ladder::passes_of<&Ladder::passes_by_distance>;
  if (const CodeLimits* limits = was_by_distance ? distance_limits() : nullptr) {
    const Codes& codes = reader_.codes();
    const int lines = kBlockWords * limits->bytes;
    if (kernels_.all_by_distance(*limits, codes.actual.codes, codes.expected.codes, lines))
      return true;
  }
  return !any(~(this->*last_rung_)(rule_));
}

inline LaneSet Ladder::passes_by_distance(const RuleNode& node) {
  if (!has_scalar_limits(node)) return {};
  return kernels_.find_by_distance(code_limits(node), reader_.codes(), reader_.words());
}

Sorted Ladder::sort_by_distance(const RuleNode& node, const Bar& bar) {
  const auto& limits = cached(limits_->failures[node.number].integers, [&] {
    return make_integer_failure_limits(node.applied, limits_->maxima, plan_.format, bar);
  });
  return limits ? kernels_.sort_by_distance(*limits, reader_.codes(), reader_.words()) : Sorted{};
}

LaneSet Ladder::passes_by_table(const RuleNode& node) {
  if (!has_scalar_limits(node)) return {};
  const auto make = [&] { return make_byte_limits(node.applied, limits_->maxima, plan_.format); };
  return kernels_.find_by_table(cached(limits_->passes[node.number].bytes, make), reader_.codes(),
                                reader_.words());
}

Storage Ladder::storage() const {
  return {*plan_.actual().format, *plan_.expected().format, paths_.as_complex};
}

// These two let the float32 kernels take complex numbers, as twice as many real ones.
template <typename Make>
auto Ladder::limits_by_parts(const RuleNode& node, Make make) const {
  if (!paths_.as_complex) return make(node.applied, limits_->maxima, storage());
  return make(for_each_part(node.applied), for_each_part(limits_->maxima), storage());
}

template <typename Find>
inline LaneSet Ladder::find_by_parts(Find find) const {
  if (paths_.as_complex) return find_in_both_parts(reader_.codes(), 2 * reader_.words(), find);
  return find(reader_.codes(), reader_.words());
}

Ladder::Coarse Ladder::with_kernel(const CoarseLimits& limits) const {
  return {limits, kernels_.coarse_sorter(limits.terms, paths_.encodings)};
}

inline LaneSet Ladder::passes_coarsely(const RuleNode& node) {
  if (!has_scalar_limits(node)) return {};
  const auto make = [&] { return with_kernel(limits_by_parts(node, make_coarse_limits)); };
  const Coarse& coarse = cached(limits_->passes[node.number].coarse, make);
  return find_by_parts([&](const Codes& codes, int words) {
    return coarse.sort(coarse.limits, codes, words, nullptr);
  });
}

Sorted Ladder::sort_coarsely(const RuleNode& node, const Bar& bar) {
  if (!has_scalar_limits(node)) return {};
  const Coarse& coarse = cached(limits_->failures[node.number].coarse, [&] {
    return with_kernel(make_coarse_failure_limits(node.applied, limits_->maxima, storage(), bar));
  });
  Sorted sorted{};
  sorted.passes = coarse.sort(coarse.limits, reader_.codes(), reader_.words(), &sorted.failures);
  return sorted;
}

LaneSet Ladder::passes_in_float32(const RuleNode& node) {
  if (const auto& limits = paths_.float32_verdict_limits) {
    return kernels_.prefilter_f32_verdict(*limits, reader_.codes(), reader_.bounds(node),
                                          reader_.words());
  }
  if (!has_scalar_limits(node)) return {};
  const auto make = [&] { return limits_by_parts(node, make_float32_limits); };
  const Float32Limits& limits = cached(limits_->passes[node.number].float32, make);
  return find_by_parts(
      [&](const Codes& codes, int words) { return kernels_.prefilter_f32(limits, codes, words); });
}

Sorted Ladder::sort_in_float32(const RuleNode& node, const Bar& bar) {
  if (!has_scalar_limits(node) || storage().expected.bits == 64) return {};
  const auto make = [&] {
    return make_float32_failure_limits(node.applied, limits_->maxima, storage(), bar);
  };
  return kernels_.sort_f32(cached(limits_->failures[node.number].float32, make), reader_.codes(),
                           reader_.words());
}

// Nothing if the block has stray bits, or integers that a double does not hold.
std::optional<Codes> Ladder::float64_codes() {
  if (paths_.in_float64) return reader_.codes();
  reader_.decode();
  if (paths_.has_sub_byte_side && !reader_.is_ordinary()) return std::nullopt;
  return reader_.decoded_codes();
}

const SafeLimits& Ladder::safe_limits(const RuleNode& node) {
  return cached(limits_->passes[node.number].float64,
                [&] { return make_safe_limits(node.applied, limits_->maxima); });
}

LaneSet Ladder::passes_in_float64(const RuleNode& node) {
  const std::optional<Codes> codes = float64_codes();
  if (!codes) return {};
  const LaneSet passes = kernels_.prefilter_f64(node.applied, safe_limits(node), *codes,
                                                reader_.bounds(node), reader_.words());
  if (paths_.stays_in_range || limits_the_difference(node.applied.params)) return passes;
  reader_.decode();
  const double max = plan_.precision.max;
  return passes & kernels_.in_range(reader_.real().actual, -max, max, reader_.words());
}

Sorted Ladder::sort_in_float64(const RuleNode& node, const Bar& bar) {
  const std::optional<Codes> codes = float64_codes();
  if (!codes) return {};
  const auto make = [&] { return make_failure_limits(node.applied, limits_->maxima, bar); };
  return kernels_.sort_f64(node.applied, cached(limits_->failures[node.number].float64, make),
                           *codes, reader_.bounds(node), !was_all_failures_, reader_.words());
}

LaneSet Ladder::passes_as_complex(const RuleNode& node) {
  if (node.applied.params.formula != Formula::kClose) return {};
  const auto make = [&] { return make_complex_limits(node.applied, limits_->maxima); };
  return kernels_.prefilter_complex(cached(limits_->passes[node.number].complex, make),
                                    reader_.codes(), reader_.words());
}

}  // namespace ulpcheck
