// Works out the limits of the fast paths.
#pragma once

#include <optional>

#include "core/format.hpp"
#include "core/summary.hpp"
#include "kernels/kernels.hpp"

namespace ulpcheck {

// Errors within this raise none of the `figures`. With the term that kernels/screen.hpp adds for
// the rule, they also pass `criterion`, if the value under test is within its format's range.
Envelope make_envelope(const Criterion& criterion, const Figures& figures);

// For a format that does not saturate, and values within its range. `bar` is as in Summary.
Sieve make_sieve(const Criterion& criterion, const Figures& figures, const Rank& bar);

// For Ulp and Close, and values that are stored in the format under test.
Skim make_skim(const Criterion& criterion, const Figures& figures, const Format& tested,
               const Format& reference);

// For a verdict alone. Nothing if the rule has no such form.
std::optional<WideSkim> make_wide_skim(const Criterion& criterion);

// Likewise, for Ulp or Close on two sides of one signed float of 8 or 16 bits.
std::optional<Neighbours> make_neighbours(const Criterion& criterion, const Format& format);

}  // namespace ulpcheck
