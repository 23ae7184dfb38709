// Words a result for standard error.
#pragma once

#include <string>
#include <string_view>

#include "tosa/verify.hpp"

namespace ulpcheck::tosa {

// Empty for a plain pass.
std::string diagnostics(const Result& result);

// With control characters escaped.
std::string printable(std::string_view text);

}  // namespace ulpcheck::tosa
