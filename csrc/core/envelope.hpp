// Works out how large an error the screen may let through.
#pragma once

#include "kernels/kernels.hpp"

namespace ulpcheck {

// Errors within this raise none of the `figures`. With the term that kernels/screen.hpp adds for
// the rule, they also pass `criterion`, if the value under test is within its format's range.
Envelope make_envelope(const Criterion& criterion, const Figures& figures);

}  // namespace ulpcheck
