// Formats a TOSA verification result for standard error.
#pragma once

#include <string>
#include <string_view>

#include "tosa/verify.hpp"

namespace ulpcheck::tosa {

// Empty for a pass with no warning.
std::string diagnostics(const Result& result);

// Escapes every byte outside printable ASCII as \xNN.
std::string printable(std::string_view text);

}  // namespace ulpcheck::tosa
