#include "engine/fast_paths/rungs.hpp"

#include <algorithm>
#include <cstring>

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

bool is_ulp(const RuleNode& node) { return node.applied.params.formula == Formula::kUlp; }

Screened real_or_moduli(const Plan& plan) {
  return plan.complex() ? Screened::kModuli : Screened::kReal;
}

}  // namespace

Rungs::Rungs(const Plan& plan, const Kernels& kernels, BlockReader& reader)
    : plan_(plan),
      paths_(plan.fast_paths),
      kernels_(kernels),
      reader_(reader),
      choices_(plan.single_rules),
      peaks_(plan.maxima_so_far),
      limits_(&limits_by_ties_[0]) {}

void Rungs::update_limits(const Peaks& peaks, const Rank* bar) {
  const bool has_new_peaks = std::memcmp(&peaks_, &peaks, sizeof peaks_) != 0;
  const bool has_new_bar = bar && (!bar_ || outranks(*bar, *bar_));  // It only ever rises.
  peaks_ = peaks;
  if (bar) bar_ = *bar;
  for (Limits& limits : limits_by_ties_) {
    if (has_new_peaks || has_new_bar) limits.failures.clear();
    if (has_new_peaks) limits.passes.clear();
  }
}

void Rungs::choose_refinements_again() {
  for (Choices& choices : choices_) {
    for (Refinements* x : {&choices.passes, &choices.failures, &choices.parts, &choices.rough})
      x->choose_again();
  }
}

// Whether the rule is Close, or Ulp on values that cannot be out of range.
bool Rungs::has_scalar_limits(const RuleNode& node) const {
  return node.applied.params.formula == Formula::kClose || (is_ulp(node) && paths_.stays_in_range);
}

const Format& Rungs::format_for_distance() const {
  return paths_.common_integer ? *paths_.common_integer : plan_.format;
}

Codes Rungs::codes_for_distance() {
  Codes codes = reader_.codes();
  if (!paths_.common_integer) return codes;
  const auto widen = [&](const Format& format, Side& side, std::byte* out) {
    if (&format == &format_for_distance()) return;
    kernels_.widen_integers(format, format_for_distance().bytes, side, reader_.words(), out);
    side = {out};
  };
  widen(*plan_.actual().format, codes.actual, widened_[0]);
  widen(*plan_.expected().format, codes.expected, widened_[1]);
  return codes;
}

const CodeLimits* Rungs::pass_limits_in_codes(const RuleNode& node) {
  const bool is_single = node.members.empty() && !node.rule->bitwise;
  if (!paths_.by_distance || !is_single || !has_scalar_limits(node)) return nullptr;
  return &cached(limits_->passes[node.number].codes, [&] {
    return make_code_limits(node.applied, limits_->maxima, format_for_distance());
  });
}

const IntegerFailureLimits* Rungs::failure_limits_in_codes(const RuleNode& node, const Bar& bar) {
  const auto& limits = cached(limits_->failures[node.number].integers, [&] {
    return make_integer_failure_limits(node.applied, limits_->maxima, format_for_distance(), bar);
  });
  return limits ? &*limits : nullptr;
}

Sorted Rungs::by_distance(const RuleNode& node, const Bar* bar) {
  if (const IntegerFailureLimits* limits = bar ? failure_limits_in_codes(node, *bar) : nullptr)
    return kernels_.sort_by_distance(*limits, codes_for_distance(), reader_.words());
  const CodeLimits* limits = pass_limits_in_codes(node);
  if (!limits) return {};
  return {kernels_.find_by_distance(*limits, codes_for_distance(), reader_.words()), {}};
}

Sorted Rungs::look_up(const RuleNode& node, const Bar* bar, bool is_wide) {
  if (!has_scalar_limits(node)) return {};
  if (bar) {
    const auto& limits = cached(limits_->failures[node.number].bytes, [&] {
      return make_byte_failure_limits(node.applied, limits_->maxima, plan_.format, *bar);
    });
    return kernels_.sort_by_table(limits, is_wide, reader_.codes(), reader_.words());
  }
  const auto make = [&] { return make_byte_limits(node.applied, limits_->maxima, plan_.format); };
  const ByteLimits& limits = cached(limits_->passes[node.number].bytes, make);
  return {kernels_.find_by_table(limits, is_wide, reader_.codes(), reader_.words()), {}};
}

Sorted Rungs::by_rounded_reference(const RuleNode& node, const Bar*) {
  const auto& limits = cached(limits_->passes[node.number].float32,
                              [&] { return make_float32_limits(node.applied, limits_->maxima); });
  if (!limits) return {};
  return kernels_.prefilter_f32(*limits, reader_.codes(), reader_.bounds(node), reader_.words());
}

// `Ulp | Within`, in either order. Or `Ulp + Within`, which passes all that the former does.
bool Rungs::is_ulp_with_a_floor(const RuleNode& node) const {
  const auto is_plain_ulp = [&](const RuleNode& x) {
    return x.members.empty() && is_ulp(x) && x.applied.params.underflow != Underflow::kBand;
  };
  const auto is_floor = [](const RuleNode& x) {
    return x.members.empty() && x.applied.params.formula == Formula::kClose &&
           x.applied.params.relative == 0 && !x.rule->bitwise;
  };
  return node.rule->join != Rule::Join::kAll && node.members.size() == 2 && !plan_.complex() &&
         is_float(plan_.format) && paths_.stays_in_range &&
         std::ranges::any_of(node.members, is_plain_ulp) &&
         std::ranges::any_of(node.members, is_floor);
}

Rungs::ReadyScreen Rungs::make_screen(const RuleNode& node, Screened numbers,
                                      const Bar* bar) const {
  using enum Screened;
  ScreenedRule rule{node.applied};
  if (!node.members.empty()) {
    const bool ulp_is_last = is_ulp(node.members[1]);
    rule = {node.members[ulp_is_last].applied, node.members[!ulp_is_last].applied.params.absolute};
  } else if (!has_scalar_limits(node) ||
             (is_ulp(node) && (numbers >= kModuli || !is_float(plan_.format)))) {
    return {};
  }
  if (numbers == kParts) rule.applied = for_each_part(rule.applied);
  const Maxima maxima = numbers == kParts ? for_each_part(limits_->maxima) : limits_->maxima;
  const Storage storage{*plan_.actual().format, *plan_.expected().format, numbers};
  std::optional<ScreenLimits> limits = make_screen_limits(rule, maxima, storage, bar);
  if (!limits) return {};
  if (paths_.non_finite) limits->fails_nans_below = paths_.non_finite->screen_fails_below;
  unsigned cheap = 0;
  for (const unsigned one : {ScreenLimits::kFineMaxima, ScreenLimits::kZeroReferences}) {
    if (numbers < kModuli && kernels_.block_screen_for(paths_.encodings, limits->form, one))
      cheap |= one;
  }
  return {*limits, kernels_.screen_for(paths_.encodings, numbers), cheap};
}

inline Sorted Rungs::screen(const ReadyScreen& ready, Refinements& refinements, const Codes& codes,
                            int words) {
  if (!ready.run) return {};
  return refinements.apply(ready.limits.refinements, ready.cheap, kernels_, [&](unsigned chosen) {
    return ready.run(ready.limits, chosen, codes, words);
  });
}

inline const Rungs::ReadyScreen& Rungs::screen_for_passes(const RuleNode& node) {
  return cached(limits_->passes[node.number].screen,
                [&] { return make_screen(node, real_or_moduli(plan_), nullptr); });
}

Sorted Rungs::by_screen(const RuleNode& node, const Bar* bar) {
  const auto make = [&] { return make_screen(node, real_or_moduli(plan_), bar); };
  Choices& choices = choices_[node.number];
  return screen(bar ? cached(limits_->failures[node.number].screen, make) : screen_for_passes(node),
                bar ? choices.failures : choices.passes, reader_.codes(), reader_.words());
}

bool Rungs::screens_nans(const RuleNode& node) {
  const auto make = [&]() -> ReadyScreen {
    const ReadyScreen& plain = screen_for_passes(node);
    if (!plain.run || plain.limits.fails_nans_below == 0) return {};
    const std::optional<ScreenLimits> limits = beside_nans(plain.limits);
    return limits ? ReadyScreen{*limits, plain.run, plain.cheap} : ReadyScreen{};
  };
  return cached(limits_->passes[node.number].beside_nans, make).run;
}

Sorted Rungs::by_screen_beside_nans(const RuleNode& node) {
  return screen(*limits_->passes[node.number].beside_nans, choices_[node.number].passes,
                reader_.codes(), reader_.words());
}

inline const Rungs::ReadyScreen& Rungs::screen_for_parts(const RuleNode& node) {
  return cached(limits_->passes[node.number].parts,
                [&] { return make_screen(node, Screened::kParts, nullptr); });
}

std::pair<const Rungs::ReadyScreen&, Refinements&> Rungs::screen_of_real_numbers(
    const RuleNode& node) {
  Choices& choices = choices_[node.number];
  if (plan_.complex()) return {screen_for_parts(node), choices.parts};
  return {screen_for_passes(node), choices.passes};
}

Rungs::ReadyBlockScreen Rungs::block_screen(const RuleNode& node) {
  const auto [ready, choice] = screen_of_real_numbers(node);
  const ScreenLimits& limits = ready.limits;
  if (!ready.run) return {};
  const unsigned refinements = choice.chosen(limits.refinements);
  return {&limits, kernels_.block_screen_for(paths_.encodings, limits.form, refinements)};
}

Rungs::ReadySummingScreen Rungs::summing_screen(const RuleNode& node, bool is_refined,
                                                bool counts_nans, int blocks) {
  const auto [ready, choice] = screen_of_real_numbers(node);
  const ScreenLimits& limits = ready.limits;
  // The rungs for codes of one byte are so cheap that two loops are quicker.
  if (!ready.run || (!is_refined && plan_.format.bytes == 1)) return {};
  const unsigned refinements = is_refined ? choice.as_before(limits.refinements, blocks) : 0;
  const auto loop = [&, form = limits.form](bool beside_nans) {
    return kernels_.summing_screen_for(paths_.encodings, form, refinements, plan_.last_sum,
                                       beside_nans);
  };
  return {&limits, loop(false), counts_nans && limits.fails_nans_below > 0 ? loop(true) : nullptr};
}

Sorted Rungs::by_rough_moduli(const RuleNode& node, const Bar* bar) {
  const auto make = [&] { return make_screen(node, Screened::kRoughModuli, bar); };
  auto& slot = bar ? limits_->failures[node.number].rough : limits_->passes[node.number].rough;
  return screen(cached(slot, make), choices_[node.number].rough, reader_.codes(), reader_.words());
}

// Screens complex numbers as twice as many real ones.
Sorted Rungs::by_parts(const RuleNode& node, const Bar*) {
  const ReadyScreen& ready = screen_for_parts(node);
  Refinements& refinements = choices_[node.number].parts;
  Codes codes = reader_.codes();
  const int words = 2 * reader_.words();
  const Sorted low = screen(ready, refinements, codes, std::min(words, kBlockWords));
  if (words <= kBlockWords) return {whole_pairs(low.passes, {}), {}};
  skip_words(codes.actual, kBlockWords, plan_.actual().format->bytes);
  skip_words(codes.expected, kBlockWords, plan_.expected().format->bytes);
  return {whole_pairs(low.passes, screen(ready, refinements, codes, words - kBlockWords).passes),
          {}};
}

// Nothing if the block has stray bits, or integers that a double does not hold.
std::optional<Codes> Rungs::float64_codes() {
  if (paths_.in_float64) return reader_.codes();
  reader_.decode();
  if (paths_.has_sub_byte_side && !reader_.is_ordinary()) return std::nullopt;
  return reader_.decoded_codes();
}

const SafeLimits& Rungs::safe_limits(const RuleNode& node) {
  return cached(limits_->passes[node.number].float64,
                [&] { return make_safe_limits(node.applied, limits_->maxima); });
}

Sorted Rungs::in_float64(const RuleNode& node, const Bar* bar) {
  const std::optional<Codes> codes = float64_codes();
  if (!codes) return {};
  const double* bounds = reader_.bounds(node);
  const int words = reader_.words();
  if (bar) {
    const auto make = [&] { return make_failure_limits(node.applied, limits_->maxima, *bar); };
    const FailureLimits& limits = cached(limits_->failures[node.number].float64, make);
    return kernels_.sort_f64(node.applied, limits, *codes, bounds, words);
  }
  const auto prefilter = [&] {
    return kernels_.prefilter_f64(node.applied, safe_limits(node), *codes, bounds, words);
  };
  if (paths_.stays_in_range || limits_the_difference(node.applied.params)) return prefilter();
  reader_.decode();
  const double max = plan_.precision.max;
  return {prefilter().passes & kernels_.in_range(reader_.real().actual, -max, max, words), {}};
}

}  // namespace ulpcheck
