#include "core/evaluator.hpp"

#include "core/criterion.hpp"
#include "core/envelope.hpp"
#include "core/lane_set.hpp"

namespace ulpcheck {
namespace {

LaneSet combine(Rule::Join how, const LaneSet& x, const LaneSet& y) {
  return how == Rule::Join::kAny ? x | y : x & y;
}

}  // namespace

void Evaluator::set_figures(const Figures& figures) {
  figures_ = figures;
  for (std::optional<Envelope>& envelope : envelopes_) envelope.reset();
  skim_.reset();
  sieve_.reset();
}

LaneSet Evaluator::screen(const Test& test) {
  const Rule::Join how = test.rule->join;
  if (how != Rule::Join::kNone) {
    LaneSet cleared = screen(test.members[0]);
    for (auto member = test.members.begin() + 1; member != test.members.end(); ++member) {
      if (how == Rule::Join::kAny && !any(reader_.selected() & ~cleared)) break;
      cleared = combine(how, cleared, screen(*member));
    }
    return cleared;
  }

  const std::optional<Codes> codes = reader_.codes_to_screen();
  if (!codes || test.rule->bitwise) return {};

  const Criterion& criterion = test.criterion;
  const LaneSet cleared =
      kernels_.screen(criterion, envelope(test), *codes, bounds(test), reader_.words());
  if (&plan_.format == plan_.actual().format || limits_the_difference(criterion.tolerance)) {
    return cleared;
  }
  const double max = plan_.precision.max;
  return cleared & kernels_.in_range(reader_.real().actual, -max, max, reader_.words());
}

const Envelope& Evaluator::envelope(const Test& test) {
  std::optional<Envelope>& made = envelopes_[test.number];
  if (!made) made = make_envelope(test.criterion, figures_);
  return *made;
}

const Skim& Evaluator::skim() {
  if (!skim_)
    skim_ = make_skim(plan_.rule.criterion, figures_, plan_.format, *plan_.expected().format);
  return *skim_;
}

LaneSet Evaluator::sift(const Test& test, const Rank* bar) {
  if (!bar || (bar->finite && bar->index > reader_.lowest_index())) return {};
  const std::optional<Codes> codes = reader_.codes_to_screen();
  if (!codes) return {};
  if (!sieve_) sieve_ = make_sieve(test.criterion, figures_, *bar);
  return kernels_.sift(test.criterion, *sieve_, *codes, bounds(test), reader_.words());
}

Verdicts& Evaluator::judge(const Test& test, int level) {
  const Rule& rule = *test.rule;
  if (rule.join != Rule::Join::kNone) {
    Verdicts& verdicts = judge(test.members[0], level);
    for (auto member = test.members.begin() + 1; member != test.members.end(); ++member) {
      join(rule.join, judge(*member, level + 1), verdicts);
    }
    return verdicts;
  }

  Verdicts& verdicts =
      plan_.complex()
          ? judge_complex(test, level)
          : judge_pairs(test, rule.wrap != 0 ? reader_.wrapped(rule.wrap) : reader_.real(), level);
  if (rule.bitwise) {
    const bool comparable = same_type(plan_.actual(), plan_.expected());
    verdicts.passed = comparable ? verdicts.passed & reader_.identical_lanes() : LaneSet{};
    verdicts.passed_if_flushing = verdicts.passed;
  }
  return verdicts;
}

Verdicts& Evaluator::judge_complex(const Test& test, int level) {
  const bool uses_moduli = limits_the_difference(test.criterion.tolerance);
  const LaneSet& finite = reader_.all_parts_finite();
  if (uses_moduli && !any(reader_.selected() & ~finite)) {
    return judge_pairs(test, reader_.moduli(), level);
  }

  Verdicts& verdicts = judge_pairs(test, reader_.real(), level);
  join(Rule::Join::kAll, judge_pairs(test, reader_.imaginary(), level + 1), verdicts);
  if (uses_moduli) {
    const Verdicts& whole = judge_pairs(test, reader_.moduli(), level + 1);
    kernels_.copy_lanes(whole, finite, reader_.words(), verdicts);
    verdicts.passed = (whole.passed & finite) | (verdicts.passed & ~finite);
    verdicts.passed_if_flushing = verdicts.passed;
  }
  return verdicts;
}

Verdicts& Evaluator::judge_pairs(const Test& test, const Pairs& pairs, int level) {
  Verdicts& verdicts = scratch(level);
  kernels_.judge(test.criterion, pairs, bounds(test), reader_.words(), verdicts);
  return verdicts;
}

// An element keeps the error and allowance of the member that decides it: the one that does best
// if any may pass it, and worst if all must.
void Evaluator::join(Rule::Join how, const Verdicts& other, Verdicts& into) const {
  const int words = reader_.words();
  const LaneSet passed = combine(how, into.passed, other.passed);
  if (plan_.request.measures_tolerance_used || plan_.request.survey_steps ||
      any(reader_.selected() & ~passed)) {
    const auto does_worse = [&](const Verdicts& x, const Verdicts& y) {
      const LaneSet alike = (x.passed & y.passed) | (~x.passed & ~y.passed);
      return (~x.passed & y.passed) | (alike & kernels_.misses_by_more(x, y, words));
    };
    const LaneSet other_decides =
        how == Rule::Join::kAny ? does_worse(into, other) : does_worse(other, into);
    kernels_.copy_lanes(other, other_decides, words, into);
  }
  const LaneSet proven = combine(how, into.passed & ~into.unproven, other.passed & ~other.unproven);
  into.unproven = passed & ~proven;
  into.passed = passed;
  into.passed_if_flushing = combine(how, into.passed_if_flushing, other.passed_if_flushing);
}

const double* Evaluator::bounds(const Test& test) const {
  return test.bounds < 0 ? nullptr : reader_.stage(test.bounds).real();
}

Verdicts& Evaluator::scratch(int level) {
  while (std::ssize(scratch_) <= level) scratch_.emplace_back(new Verdicts);  // Not zeroed.
  return *scratch_[level];
}

}  // namespace ulpcheck
