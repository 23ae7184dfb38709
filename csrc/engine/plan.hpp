// Validates a request, and settles everything that is the same for every block.
#pragma once

#include <optional>
#include <vector>

#include "engine/fast_paths/choice.hpp"
#include "engine/traversal/walk.hpp"
#include "model/request.hpp"

namespace ulpcheck {

// Throws InvalidValue unless the region lies within a tensor of this shape.
void check_region(const Region& region, const Dims& shape);

// A tensor that the check reads, cut down to the region.
struct Operand {
  enum class Role { kValues, kMask, kInvertedMask, kBounds, kTosaBounds };

  const char* name;
  Role role;
  Tensor tensor;
};

// A node of the rule's tree, with its constants for the format under test.
struct RuleNode {
  const Rule* rule;
  std::vector<RuleNode> members;
  AppliedRule applied{};
  int number = 0;   // Its index among the plan's single (not joined) rules.
  int bounds = -1;  // The index of its bounds in Plan::operands, or -1 if it has none.
};

// Shared by all threads. It borrows the request.
class Plan {
 public:
  static constexpr int kActual = 0, kExpected = 1;

  explicit Plan(const Request& given);

  const Tensor& actual() const { return operands[kActual].tensor; }
  const Tensor& expected() const { return operands[kExpected].tensor; }
  bool complex() const { return actual().complex || expected().complex; }

  // The side whose memory order the walk follows: the wider one, which gains more from locality.
  int lead() const {
    return actual().element_bytes() > expected().element_bytes() ? kActual : kExpected;
  }

  std::int64_t offset_of_region(const Dims& strides) const;

  bool needs_sums() const { return dot_product || scatter || needs_moments || !row_rules.empty(); }

  // Operand n is track n of the walk. The next track gives the flat index less first_index, and the
  // last gives the offset into Request::marks, if there are marks.
  int index_track() const { return static_cast<int>(operands.size()); }
  int marks_track() const { return index_track() + 1; }

  const Request& request;
  const Format& format;
  const Precision precision;
  const Dims& shape;
  const Region region;
  std::int64_t first_index;  // The flat index of the region's anchor.
  std::vector<Operand> operands;
  std::vector<int> masks, bounds;  // Indices into `operands`. `bounds` includes kTosaBounds.
  int tails = -1;                  // The index of Request::tails, if there are any.
  Walk walk;

  RuleNode rule;
  std::optional<RuleNode> cap;
  int single_rules = 0;
  std::optional<RuleNode> dot_product, scatter;  // Single rules that need their own sums.
  Precision scatter_precision;
  std::vector<const Rule*> row_rules;  // Those with an axis, in the order of Tally::rows.
  bool needs_moments = false;
  SumColumns::Sum last_sum = SumColumns::kDD;  // The last that a figure needs.
  bool takes_raw_sums = false;  // Whether RawSums stand in for the moments where they can.

  // Set if the ZeroOutputProbe is to run: the most mismatches with which zeros could still pass.
  std::optional<std::int64_t> zero_budget;

  Peaks maxima_so_far;  // Maxima not asked for start at their ceiling, so no element raises them.
  FastPaths fast_paths;

 private:
  int add_operand(const char* name, Operand::Role role, Tensor tensor);
  RuleNode apply(const Rule& rule);
  AppliedRule apply_sum(const Rule& sum) const;
  Walk lay_out(const Dims& index_strides) const;
};

}  // namespace ulpcheck
