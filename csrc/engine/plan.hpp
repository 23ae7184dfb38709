// Validates a request, and settles everything that is the same for every block.
#pragma once

#include <optional>
#include <vector>

#include "engine/traversal/walk.hpp"
#include "model/request.hpp"

namespace ulpcheck {

// Throws InvalidValue unless the region lies within a tensor of this shape.
void check_region(const Region& region, const Dims& shape);

// A tensor that the check reads, cut down to the region.
struct Operand {
  enum class Role { kValues, kMask, kInvertedMask, kBounds, kTosaBounds };

  const char* name;  // For messages.
  Role role;
  Tensor tensor;
};

// A rule, applied to the format under test.
struct RuleNode {
  const Rule* rule;
  std::vector<RuleNode> members;
  AppliedRule applied{};
  int number = 0;   // Among the tests of the plan that are not joined.
  int bounds = -1;  // The number of its operand of bounds, if it has one.
};

// Shared by all threads. It borrows the request.
class Plan {
 public:
  static constexpr int kActual = 0, kExpected = 1;

  explicit Plan(const Request& given);

  const Tensor& actual() const { return operands[kActual].tensor; }
  const Tensor& expected() const { return operands[kExpected].tensor; }
  bool complex() const { return actual().complex || expected().complex; }

  // The side whose memory order is followed. The one with more bytes gains more from that.
  int lead() const {
    return actual().element_bytes() > expected().element_bytes() ? kActual : kExpected;
  }

  std::int64_t offset_of_region(const Dims& strides) const;

  bool needs_sums() const { return dot_product || scatter || needs_moments; }

  // If there are stored_encodings.
  Codes codes_at(const std::byte* actual, const std::byte* expected) const {
    Codes codes = *stored_encodings;
    codes.actual.codes = actual;
    codes.expected.codes = expected;
    return codes;
  }

  // Operand n is track n of the walk. One more track counts indices from first_index, and the last
  // gives places among the marks, if there are any.
  int index_track() const { return static_cast<int>(operands.size()); }
  int marks_track() const { return index_track() + 1; }

  const Request& request;
  const Format& format;
  const Precision precision;
  const Dims& shape;
  const Region region;
  std::int64_t first_index;  // That of the region's anchor.
  std::vector<Operand> operands;
  std::vector<int> masks, bounds;  // The operands in those roles. Bounds are of either kind.
  Walk walk;

  RuleNode rule;
  std::optional<RuleNode> cap;
  int single_rules = 0;
  std::optional<RuleNode> dot_product, scatter;  // The parts of the rule that need their own sums.
  Precision scatter_precision;
  bool needs_moments = false;

  // Set if an output of all zeros is to be probed. Beyond so many mismatches it surely fails.
  std::optional<std::int64_t> zero_budget;

  // Which fast paths are open.
  Maxima maxima_so_far;       // Those that are not wanted start out of reach.
  bool identical_bytes_pass;  // Whether a block that equals its reference needs no decoding.
  std::optional<Codes> stored_encodings;  // Set if the prefilter needs neither side decoded.
  std::optional<Neighbours> neighbours;
  std::optional<Float32VerdictLimits> float32_verdict_limits;
  bool prefilters_runs;        // Whether the prefilter needs nothing but the memory of a dense run.
  bool prefilters_in_float32;  // Whether it can be tried in float32 first.
  bool takes_runs;             // Whether any fast path takes such runs.
  bool finds_sure_failures;

  // Which faults the prefilter could let through.
  bool has_sub_byte_side;
  bool prefilter_may_skip_bounds;

 private:
  int add_operand(const char* name, Operand::Role role, Tensor tensor);
  RuleNode apply(const Rule& rule);
  Walk lay_out(const Dims& index_strides) const;
  void choose_fast_paths();
};

}  // namespace ulpcheck
