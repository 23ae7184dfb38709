// Runs a rule, joined or not, over the block that a reader holds.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/block_reader.hpp"
#include "core/plan.hpp"
#include "core/summary.hpp"

namespace ulpcheck {

class Evaluator {
 public:
  Evaluator(const Plan& plan, const Kernels& kernels, BlockReader& reader)
      : plan_(plan), kernels_(kernels), reader_(reader), envelopes_(plan.single_tests) {}

  // The lanes that surely pass `test`, and raise none of the figures that were last set.
  LaneSet screen(const Test& test);

  void set_figures(const Figures& figures);

  // The lanes that surely fail a test that is not joined, rank below `bar`, and raise no figure.
  LaneSet sift(const Test& test, const Rank* bar);

  // The exact verdicts. They last until the next call.
  const Verdicts& judge(const Test& test) { return judge(test, 0); }

  const Envelope& envelope(const Test& test);
  const Skim& skim();  // If the plan skims.

 private:
  // Each of these leaves its result in scratch(level), and may use the levels above.
  Verdicts& judge(const Test& test, int level);
  Verdicts& judge_complex(const Test& test, int level);
  Verdicts& judge_pairs(const Test& test, const Pairs& pairs, int level);

  void join(Rule::Join how, const Verdicts& other, Verdicts& into) const;
  const double* bounds(const Test& test) const;
  Verdicts& scratch(int level);

  const Plan& plan_;
  const Kernels& kernels_;
  BlockReader& reader_;
  Figures figures_;
  std::vector<std::optional<Envelope>> envelopes_;  // For each test, made when needed.
  std::optional<Skim> skim_;
  std::optional<Sieve> sieve_;
  std::vector<std::unique_ptr<Verdicts>> scratch_;
};

}  // namespace ulpcheck
