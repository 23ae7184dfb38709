// Decides, once for a check, which fast paths suit its types and its rule.
#pragma once

#include <optional>

#include "kernels/kernels.hpp"

namespace ulpcheck {

class Plan;
struct RuleNode;

// Magnitudes, as codes, that sort the values of a float format.
struct NonFiniteCodes {
  std::int64_t largest;   // Anything above is not finite.
  std::int64_t infinity;  // Anything above is NaN.
};

struct FastPaths {
  // The member of the rule that decides each element, where the others are whole-tensor rules that
  // only need finite values. Otherwise -1, for the whole rule.
  int deciding_member = -1;

  bool identical_bytes_pass = false;  // Whether a block that equals its reference is settled.
  bool finite_pairs_pass = false;     // Whether a block with finite sums is settled.
  bool takes_runs = false;            // Whether the codes of both sides are all that a pass needs.
  bool stays_in_range = false;        // Whether storage keeps `actual` in the range under test.
  bool finds_failures = false;        // Whether the sure-failure count applies.

  Codes encodings = {};  // For the paths below that need them. Its pointers are null.
  bool by_distance = false;
  // Where the sides are integers of two types, or booleans: the type that by_distance gives both.
  const Format* common_integer = nullptr;
  bool by_table = false;
  bool by_parts = false;
  bool by_rough_moduli = false;
  bool by_screen = false;
  bool in_float64 = false;  // Whether the float64 kernels read both sides without decoding.
  bool sums_codes = false;  // Whether add_raw_sums reads both sides without decoding.
  bool by_rounded_reference = false;

  // Set if both sides have a sign bit, and keep their NaNs and infinities in the top codes.
  struct NonFinite {
    NonFiniteCodes actual, expected;
    bool nan_pairs_pass;
    std::int64_t fails_up_to;   // Up to this reference, a value that is not finite fails. Or -1.
    double screen_fails_below;  // The same for NaNs in the screen, as a value. Or 0.
  };
  std::optional<NonFinite> non_finite;

  // Invalid input that a prefilter could pass, so it needs its own check: stray bits, bad bounds.
  bool has_sub_byte_side = false;
  bool may_skip_bounds = false;
};

FastPaths choose_fast_paths(const Plan& plan);

const RuleNode& deciding_rule(const Plan& plan, const FastPaths& paths);

}  // namespace ulpcheck
