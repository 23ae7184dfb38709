// The engine's rule for each of TOSA's modes.
#pragma once

#include <optional>

#include "core/rule.hpp"
#include "tosa/config.hpp"

namespace ulpcheck::tosa {

// Throws InvalidValue for an unknown mode, one that the type lacks, or missing bounds.
Rule rule_for(const TensorConfig& config, const std::optional<Tensor>& bounds, bool in_pair);

// The format in which the result, and an integer reference, are read.
const Format& format_for(const TensorConfig& config);

}  // namespace ulpcheck::tosa
