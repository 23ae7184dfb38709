// The engine's rule for each of TOSA's modes.
#pragma once

#include "model/rule.hpp"
#include "tosa/config.hpp"

namespace ulpcheck::tosa {

// Throws InvalidValue for an unknown mode, one that the type does not support, or missing bounds.
Rule rule_for(const TensorConfig& config, bool has_bounds, bool in_pair);

// The format in which the result, and an integer reference, are read.
const Format& format_for(const TensorConfig& config);

}  // namespace ulpcheck::tosa
