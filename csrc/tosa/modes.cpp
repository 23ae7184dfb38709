#include "tosa/modes.hpp"

#include "model/errors.hpp"

namespace ulpcheck::tosa {
namespace {

Rule tosa_ulp_rule(double ulps, double lower) {
  Rule rule = ulp_rule(ulps, lower, Underflow::kFlush, true);
  rule.params.unbounded_passes_nan = true;
  return rule;
}

}  // namespace

Rule rule_for(const TensorConfig& config, bool has_bounds, bool in_pair) {
  const std::string& mode = config.mode;
  const Family family = config.type->family;
  const TosaParameters& given = config.parameters;
  const auto require_type = [&](bool has_mode) {
    if (!has_mode) throw InvalidValue(sentence("mode ", mode, " is not for ", config.type->name));
  };
  const auto require_bounds = [&](Family needed) {
    require_type(family == needed);
    if (!has_bounds) throw InvalidValue(sentence("mode ", mode, " needs the bounds, but got none"));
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
    require_bounds(Family::kFloat);
    Rule rule = tosa_rule(Formula::kTosaAbsError, given);
    rule.params.absolute = config.lower_bound;
    rule.params.normal_divisor = config.normal_divisor;
    return rule;
  }
  if (mode == "PRECOMPUTED" || mode == "FROM_BLOCK" || mode == "FP_SPECIAL") {
    require_bounds(Family::kFloat);
    return tosa_rule(mode == "PRECOMPUTED"  ? Formula::kPrecomputed
                     : mode == "FROM_BLOCK" ? Formula::kFromBlock
                                            : Formula::kFpSpecial);
  }
  if (mode == "DOT_PRODUCT") {
    require_bounds(Family::kFloat);
    return dot_product_rule(config.ksb, config.s, given.abs_bound, given.variance_error_bound);
  }
  if (mode == "MAX_RELATIVE") {
    require_type(family == Family::kFloat);
    return tosa_rule(Formula::kMaxRelative, given);
  }
  if (mode == "REDUCE_PRODUCT") {
    require_type(family == Family::kFloat);
    return reduce_product_rule(has_bounds ? given.n : std::max(given.n, 0.0), has_bounds);
  }
  if (mode == "RESCALE_INEXACT") {
    require_bounds(Family::kRescalable);
    return tosa_rule(Formula::kRescaleInexact);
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
