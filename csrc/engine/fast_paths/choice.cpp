#include "engine/fast_paths/choice.hpp"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "engine/fast_paths/float8_side.hpp"
#include "engine/fast_paths/limits.hpp"
#include "engine/plan.hpp"

namespace ulpcheck {
namespace {

using enum Encoding;

std::optional<Side> side_for(const Tensor& tensor) {
  const Format& format = *tensor.format;
  if (!is_float(format) || format.bits < 8 || format.fields != Fields::kSignExponentFraction) {
    return std::nullopt;
  }
  if (format.bytes == 1) return float8_side(format);
  if (format.bytes == 2) return Side{nullptr, 0, format.fraction_bits == 7 ? kBfloat16 : kFloat16};
  return Side{nullptr, 0, format.bytes == 4 ? kFloat32 : kFloat64};
}

// Whether the test holds for every single rule within `rule`.
template <typename Test>
bool for_all(const Rule& rule, Test test) {
  if (rule.join == Rule::Join::kNone) return test(rule);
  return std::ranges::all_of(rule.members, [&](const Rule& x) { return for_all(x, test); });
}

bool only_needs_finite_values(const Rule& rule) {
  return rule.whole != Rule::WholeTensor::kNone && !is_tosa(rule.params);
}

int find_deciding_member(const Rule& rule) {
  const auto& members = rule.members;
  const auto others = std::ranges::count_if(members, only_needs_finite_values);
  if (others == 0 || others + 1 < std::ssize(members)) return -1;
  const auto found = std::ranges::find_if_not(members, only_needs_finite_values);
  return found == members.end() ? 0 : static_cast<int>(found - members.begin());
}

// A tfloat32 is stored as a float32, and so may hold values outside its format.
bool is_tfloat32(const Format& format) { return format.bytes == 4 && format.fraction_bits == 10; }

std::optional<NonFiniteCodes> non_finite_codes(const Tensor& tensor) {
  const Format& format = is_tfloat32(*tensor.format) ? *find_format("float32") : *tensor.format;
  if (!side_for(tensor) || format.specials == Specials::kNanAtNegativeZero) {
    return std::nullopt;
  }
  const std::int64_t largest = largest_code(format);
  return NonFiniteCodes{largest, largest + (format.specials == Specials::kIeee)};
}

// Close and Within fail a NaN or an infinity against any finite reference. Ulp does so while its
// interval cannot overflow: here, with |e| and the allowance both below half the largest value.
std::int64_t fails_non_finite_up_to(const Plan& plan, const NonFiniteCodes& expected) {
  const Rule& rule = *plan.request.rule;
  const auto limits_difference = [](const Rule& x) { return limits_the_difference(x.params); };
  if (for_all(rule, limits_difference)) return expected.largest;
  const int top = ilog2(plan.precision.max) - 1;
  const auto cannot_overflow = [&](const Rule& x) {
    const double ulps = std::max(x.params.ulps_away, x.params.ulps_toward);
    return limits_difference(x) ||
           (x.params.formula == Formula::kUlp &&
            ulps * ulp(plan.format, power_of_two(top)) <= power_of_two(top));
  };
  const Format& stored = *plan.expected().format;
  if (!for_all(rule, cannot_overflow) || adds_allowances(rule) || is_tfloat32(stored) ||
      top < stored.min_exponent)
    return -1;
  const std::int64_t binades = std::min(top, ilog2(stored.max)) - stored.min_exponent + 1;
  return binades << stored.fraction_bits;
}

// A power of two, below which no reference has a code above `code`. It may be infinite or zero.
double power_of_two_up_to(std::int64_t code, const Plan& plan, const NonFiniteCodes& expected) {
  if (code == expected.largest) return INFINITY;
  const Format& stored = *plan.expected().format;
  const auto binades = static_cast<int>(code >> stored.fraction_bits);
  return binades > 0 ? power_of_two(stored.min_exponent + binades - 1) : 0;
}

// For the types of integer that the screen and the sums read.
std::optional<Encoding> integer_encoding(const Format& format) {
  const std::string_view name = format.name;
  if (name == "int8") return kInt8;
  if (name == "uint8") return kUint8;
  if (name == "int32") return kInt32;
  return name == "int16" ? std::optional(kInt16) : std::nullopt;
}

// The narrowest type of integer that holds the values of both, or null.
const Format* common_integer(const Format& x, const Format& y) {
  if (is_float(x) || is_float(y) || x.bits < 8 || y.bits < 8) return nullptr;
  const bool is_signed = x.kind == Kind::kSigned || y.kind == Kind::kSigned;
  const auto bytes_for = [&](const Format& side) {
    return is_signed && side.kind == Kind::kUnsigned ? 2 * side.bytes : side.bytes;
  };
  const auto found = std::ranges::find_if(formats(), [&](const Format& format) {
    return format.kind == (is_signed ? Kind::kSigned : Kind::kUnsigned) &&
           format.bits == 8 * std::max(bytes_for(x), bytes_for(y));
  });
  return found == formats().end() ? nullptr : &*found;
}

void choose_encodings(const Plan& plan, bool uses_tosa, FastPaths& paths) {
  const std::optional<Side> actual = side_for(plan.actual()), expected = side_for(plan.expected());
  if (const auto integers = integer_encoding(*plan.actual().format)) {
    const Side side{.codes = nullptr, .encoding = *integers};
    paths.encodings = {side, expected.value_or(side)};
    paths.sums_codes = same_type(plan.actual(), plan.expected());
    paths.by_screen = paths.sums_codes || (expected && !plan.complex() &&
                                           (integers != kInt32 || expected->encoding == kFloat64));
  }
  if (!actual || !expected) return;
  paths.encodings = {*actual, *expected};
  const Encoding tested = actual->encoding, reference = expected->encoding;
  if (plan.complex()) {
    paths.by_screen = paths.sums_codes = plan.actual().complex && plan.expected().complex &&
                                         (tested == kFloat32 || reference == kFloat64);
    // A modulus of float64 parts may be rounded as a subnormal, or overflow. Against float32 parts
    // that happens only to a reference that is all error.
    paths.by_parts = paths.by_screen && tested == kFloat32;
    paths.by_rough_moduli = paths.by_parts && reference == kFloat32;
    return;
  }
  const bool is_narrow_pair = tested != kFloat64 && reference != kFloat64 &&
                              (tested == reference || tested == kFloat32 || reference == kFloat32);
  paths.in_float64 =
      reference == kFloat64 || (!uses_tosa && (reference == tested || reference == kFloat32));
  paths.sums_codes = is_narrow_pair || reference == kFloat64;
  paths.by_screen = tested != kFloat64 || reference == kFloat64;
}

}  // namespace

const RuleNode& deciding_rule(const Plan& plan, const FastPaths& paths) {
  return paths.deciding_member < 0 ? plan.rule : plan.rule.members[paths.deciding_member];
}

FastPaths choose_fast_paths(const Plan& plan) {
  const Request& request = plan.request;
  const Format& format = plan.format;
  const Rule& rule = *request.rule;
  FastPaths paths;
  paths.deciding_member = find_deciding_member(rule);
  const RuleNode& deciding = deciding_rule(plan, paths);
  const bool uses_tosa = !for_all(rule, [](const Rule& x) { return !is_tosa(x.params); });
  const bool nan_pairs_pass =
      !uses_tosa && for_all(rule, [](const Rule& x) { return x.params.equal_nan; });
  const bool is_plain =
      deciding.members.empty() && !deciding.rule->bitwise && deciding.rule->wrap == 0 && !uses_tosa;
  paths.has_sub_byte_side = plan.actual().format->bits < 8 || plan.expected().format->bits < 8;
  const bool is_single = rule.members.empty() && !plan.cap;
  const auto needs_validating = [](const Operand& x) { return x.role == Operand::Role::kBounds; };
  paths.may_skip_bounds =
      std::ranges::any_of(plan.operands, needs_validating) && !(is_plain && is_single);
  paths.stays_in_range = &format == plan.actual().format && !is_tfloat32(format);
  choose_encodings(plan, uses_tosa, paths);

  paths.by_screen &= !uses_tosa && plan.bounds.empty();
  paths.finite_pairs_pass = request.goal != Goal::kReport && plan.takes_raw_sums &&
                            paths.sums_codes && !request.histogram_steps &&
                            for_all(rule, only_needs_finite_values);

  const bool is_one_type = paths.stays_in_range && same_type(plan.actual(), plan.expected());
  paths.identical_bytes_pass = is_one_type && !paths.has_sub_byte_side && plan.bounds.empty() &&
                               !uses_tosa && (nan_pairs_pass || !is_float(format)) &&
                               !plan.needs_sums() && !request.histogram_steps;
  const auto has_sure_failures = [&](const Rule& x) {
    return !x.bitwise && x.wrap == 0 &&
           (limits_the_difference(x.params) ||
            (paths.stays_in_range && !plan.precision.saturates && !plan.complex()));
  };
  paths.finds_failures = !uses_tosa && !plan.cap && !adds_allowances(rule) &&
                         for_all(*deciding.rule, has_sure_failures);

  const auto is_float64 = [&](int operand) {
    return plan.operands[operand].tensor.format == &formats()[0];
  };
  const bool reads_bounds_in_place =
      plan.bounds.empty() || (is_single && !paths.may_skip_bounds && !plan.needs_sums() &&
                              !plan.complex() && is_float64(plan.rule.bounds));
  paths.takes_runs = (plan.masks.empty() || !plan.needs_sums()) && reads_bounds_in_place &&
                     !request.histogram_steps && plan.row_rules.empty() &&
                     (!plan.needs_moments || (plan.takes_raw_sums && paths.sums_codes));

  // The distance between codes takes equal NaNs by one member's equal_nan, and a NaN at -0 for
  // zero.
  const bool has_ordered_codes =
      is_float(format) ? format.bytes <= 2 && format.fields == Fields::kSignExponentFraction &&
                             (nan_pairs_pass || (format.specials != Specials::kNanAtNegativeZero &&
                                                 !deciding.rule->params.equal_nan))
                       : format.kind != Kind::kBool && format.bits >= 8;
  paths.by_distance = is_one_type && has_ordered_codes && !uses_tosa;
  if (!paths.by_distance && paths.stays_in_range && !uses_tosa) {
    paths.common_integer = common_integer(format, *plan.expected().format);
    paths.by_distance = paths.common_integer != nullptr;
  }
  paths.by_table = paths.by_distance && is_float(format) && format.bits == 8 &&
                   plan.walk.block_count() >= 8;  // Fewer would not pay for the table.

  const Formula formula = plan.rule.applied.params.formula;
  paths.by_rounded_reference = paths.in_float64 && paths.encodings.expected.encoding == kFloat64 &&
                               format.bits <= 16 && paths.stays_in_range && rule.members.empty() &&
                               (formula == Formula::kUlp ||
                                (formula == Formula::kAbsError && request.goal != Goal::kReport));
  const auto actual = non_finite_codes(plan.actual()), expected = non_finite_codes(plan.expected());
  if (actual && expected && !uses_tosa && plan.actual().complex == plan.expected().complex) {
    const bool by_value = for_all(rule, [](const Rule& x) { return !x.bitwise; });
    const bool counts = by_value && !plan.cap && plan.bounds.empty();
    const std::int64_t fails_up_to = counts ? fails_non_finite_up_to(plan, *expected) : -1;
    const Side& side = paths.encodings.actual;
    const bool reads_only_nans_as_nan =
        side.encoding != kFloat8 || side.float8.last == actual->infinity;
    paths.non_finite = {
        *actual, *expected, nan_pairs_pass && by_value && plan.bounds.empty() && !plan.complex(),
        fails_up_to,
        reads_only_nans_as_nan && !plan.complex() ? power_of_two_up_to(fails_up_to, plan, *expected)
                                                  : 0};
  }
  return paths;
}

}  // namespace ulpcheck
