#include "tosa/modes.hpp"

#include "core/errors.hpp"

namespace ulpcheck::tosa {
namespace {

Rule tosa_ulp_rule(double ulps, double lower) {
  Rule rule = ulp_rule(ulps, lower, Underflow::kFlush, true);
  rule.tolerance.unbounded_passes_nan = true;
  return rule;
}

}  // namespace

Rule rule_for(const TensorConfig& config, const std::optional<Tensor>& bounds, bool in_pair) {
  const std::string& mode = config.mode;
  const Family family = config.type->family;
  const TosaParameters& given = config.parameters;
  const auto require_type = [&](bool has_mode) {
    if (!has_mode) throw InvalidValue(sentence("mode ", mode, " is not for ", config.type->name));
  };
  const auto needed_bounds = [&](Family needed) {
    require_type(family == needed);
    if (!bounds) throw InvalidValue(sentence("mode ", mode, " needs the bounds, but got none"));
    return *bounds;
  };

  if (mode == "EXACT") {
    return config.type->format().may_flush ? tosa_ulp_rule(0, 0) : exact_rule(false, true);
  }
  if (mode == "ULP") {
    require_type(family == Family::kFloat || family == Family::kPacked ||
                 (family == Family::kPairedOnly && in_pair));
    return tosa_ulp_rule(config.ulp, config.ulp_lower);
  }
  if (mode == "ABS_ERROR") {
    Rule rule = tosa_rule(Formula::kTosaAbsError, needed_bounds(Family::kFloat), given);
    rule.tolerance.absolute = config.lower_bound;
    rule.tolerance.normal_divisor = config.normal_divisor;
    return rule;
  }
  if (mode == "PRECOMPUTED")
    return tosa_rule(Formula::kPrecomputed, needed_bounds(Family::kFloat), {});
  if (mode == "FROM_BLOCK")
    return tosa_rule(Formula::kFromBlock, needed_bounds(Family::kFloat), {});
  if (mode == "FP_SPECIAL")
    return tosa_rule(Formula::kFpSpecial, needed_bounds(Family::kFloat), {});
  if (mode == "DOT_PRODUCT") {
    return dot_product_rule(needed_bounds(Family::kFloat), config.ksb, config.s, given.abs_bound,
                            given.variance_error_bound);
  }
  if (mode == "MAX_RELATIVE") {
    require_type(family == Family::kFloat);
    return tosa_rule(Formula::kMaxRelative, std::nullopt, given);
  }
  if (mode == "REDUCE_PRODUCT") {
    require_type(family == Family::kFloat);
    return reduce_product_rule(bounds ? given.n : std::max(given.n, 0.0), bounds);
  }
  if (mode == "RESCALE_INEXACT") {
    return tosa_rule(Formula::kRescaleInexact, needed_bounds(Family::kRescalable), {});
  }
  throw InvalidValue(sentence(
      "mode is '", mode, "', but must be one of EXACT, ULP, ABS_ERROR, PRECOMPUTED, FROM_BLOCK, ",
      "MAX_RELATIVE, REDUCE_PRODUCT, DOT_PRODUCT, FP_SPECIAL and RESCALE_INEXACT"));
}

const Format& format_for(const TensorConfig& config) {
  const Format& format = config.type->format();
  if (config.mode != "RESCALE_INEXACT" || !config.unsigned_data) return format;
  if (format.kind != Kind::kSigned || format.bits > 16) {
    throw InvalidValue(sentence("unsigned_data is for INT8 and INT16, not ", config.type->name));
  }
  return *find_format(sentence("u", format.name));
}

}  // namespace ulpcheck::tosa
