// Float64 fast paths that find the lanes which surely pass, or surely fail, and leave the rest to
// the exact judge. engine/fast_paths/limits.cpp proves the limits.
#pragma once

#include "kernels/blocks.hpp"
#include "kernels/stream.hpp"
#include "kernels/sums.hpp"
#include "kernels/tosa.hpp"

namespace ulpcheck {
namespace {

template <Formula kFormula>
[[gnu::always_inline]] inline Doubles bound_at(const Stream<Encoding::kFloat64>& bounds,
                                               int offset) {
  if constexpr (!reads_bounds(kFormula)) return 0.0;
  return bounds.doubles(offset);
}

// min() drops a NaN on its left, so the terms that can be NaN stand there. A zero reference has no
// relative error, so it is exempt from that term if `further` is right for it.
template <bool kExemptsZero>
[[gnu::always_inline]] inline Doubles limit_within(const SafeLimits& safe, Doubles expected,
                                                   Doubles further) {
  const Doubles in_ulps = max(binade(expected) * safe.per_binade, safe.floor);
  Doubles relative = abs(expected) * safe.relative;
  if constexpr (kExemptsZero) relative = nan_where(equal(expected, 0.0), relative);
  return min(further, min(min(relative, in_ulps), safe.absolute));
}

constexpr bool has_plain_allowance(Formula formula) {
  return formula == Formula::kClose || formula == Formula::kPerElement;
}

// The allowance of Close, AbsError or Within, and for Ulp its unit.
template <Formula kFormula>
[[gnu::always_inline]] inline Doubles allowance(const AppliedRule& applied, Doubles expected,
                                                Doubles bound) {
  if constexpr (kFormula == Formula::kClose) {
    return close_allowance(applied.params, abs(expected));
  } else if constexpr (kFormula == Formula::kAbsError) {
    return abs_error_allowance(applied, abs(expected), bound);
  } else if constexpr (kFormula == Formula::kUlp) {
    return ulp_at(applied.precision, expected);
  } else {
    static_assert(kFormula == Formula::kPerElement, "give this formula its allowance");
    return bound;
  }
}

// The lanes that surely pass and raise no maximum. A subnormal limit may have been rounded up;
// adding DBL_MIN to the error keeps such a limit from admitting anything.
template <Formula kFormula>
[[gnu::always_inline]] inline Mask clears(const AppliedRule& applied, const SafeLimits& safe,
                                          Doubles actual, Doubles expected, Doubles bound) {
  const Doubles error = abs(actual - expected) + DBL_MIN;
  const auto within = [&](Doubles limit) { return (error <= limit) | equal(actual, expected); };

  if constexpr (kFormula == Formula::kUlp) {  // SafeLimits already includes the Ulp bound.
    const Doubles in_ulps = max(binade(expected) * safe.per_binade, safe.floor);
    return within(min(min(in_ulps, abs(expected) * safe.relative), safe.absolute));
  } else if constexpr (kFormula < kFirstTosaFormula) {
    const Doubles allowed = allowance<kFormula>(applied, expected, bound);
    const Mask cleared =
        within(limit_within<has_plain_allowance(kFormula)>(safe, expected, allowed * safe.share));
    return reads_bounds(kFormula) ? cleared & (bound >= 0.0) : cleared;
  } else {
    const Doubles allowed = tosa_allowance<kFormula>(applied, expected, bound);
    return within(limit_within<false>(safe, expected, allowed * safe.share)) &
           allowance_is_enough<kFormula>(expected, bound, allowed);
  }
}

struct Prefilter {
  template <Formula kFormula, Encoding kActual, Encoding kExpected>
  static Sorted run(const AppliedRule& given, const SafeLimits& limits, const Codes& codes,
                    const double* given_bounds, int words) {
    // Copies stay in registers. The originals would be read again after each store.
    const AppliedRule applied = given;
    const SafeLimits safe = limits;
    Streams<kActual, kExpected> sides(codes);
    Stream<Encoding::kFloat64> bounds(side_of(given_bounds));
    const auto test = [&](int offset) {
      return clears<kFormula>(applied, safe, sides.actual.doubles(offset),
                              sides.expected.doubles(offset), bound_at<kFormula>(bounds, offset));
    };
    return passes_by_step(words, test, sides, bounds);
  }
};

// Prefilters a whole block and sums its errors in one pass. The sums hold only if all lanes clear.
// The codes must lie end to end.
struct DotProductPrefilter {
  template <Encoding kEncoding>
  [[gnu::always_inline]] static Stream<kEncoding> from_lane(Side side, int lane) {
    side.codes += lane * bytes_of(kEncoding);
    return Stream<kEncoding>(side);
  }

  template <Formula kFormula, Encoding kActual, Encoding kExpected>
  static bool run(const AppliedRule& applied, const SafeLimits& safe, const Codes& codes,
                  const double* bounds, ErrorSums& found) {
    Mask cleared = uniform(true);
    double sums[2];
    add_up<2>(kBlockLanes, sums, [&](int lane, auto add) {
      // These are read in whole vectors of codes, which must not reach past the block.
      const int offset = kActual >= Encoding::kFloat16 ? lane % kStepLanes : 0;
      const Doubles actual = from_lane<kActual>(codes.actual, lane - offset).doubles(offset);
      const Doubles expected = from_lane<kExpected>(codes.expected, lane).doubles(0);
      const Doubles bound = from_lane<Encoding::kFloat64>(side_of(bounds), lane).doubles(0);
      cleared = cleared & clears<kFormula>(applied, safe, actual, expected, bound) &
                ~may_overflow(applied, bound);
      const Doubles z = (actual - expected) / dot_unit(applied.precision, bound);
      add(0, z);
      add(1, z * z);
    });
    found = {sums[0], sums[1]};
    return all(cleared);
  }
};

inline Doubles multiply_add(Doubles x, Doubles y, Doubles z) {
  return simd::multiply_add(x.raw, y.raw, z.raw);
}

struct Sorter {
  template <Formula kFormula, Encoding kActual, Encoding kExpected>
  static Sorted run(const AppliedRule& given, const FailureLimits& limits, const Codes& codes,
                    const double* given_bounds, int words) {
    const AppliedRule applied = given;
    const FailureLimits sure = limits;
    Streams<kActual, kExpected> sides(codes);
    Stream<Encoding::kFloat64> bounds(side_of(given_bounds));
    const SafeLimits& safe = has_plain_allowance(kFormula) ? sure.maxima : sure.passes;
    const auto test = [&](int offset) {
      const Doubles actual = sides.actual.doubles(offset),
                    expected = sides.expected.doubles(offset);
      const Doubles bound = bound_at<kFormula>(bounds, offset);
      const Doubles error = abs(actual - expected);

      const Doubles unit = allowance<kFormula>(applied, expected, bound);
      Doubles passing = unit;
      if constexpr (kFormula == Formula::kUlp || kFormula == Formula::kAbsError) {
        passing = multiply_add(unit, sure.fails_beyond,
                               multiply_add(abs(expected), 0x1p-50, sure.margin));
      }
      const Doubles tied = min(unit * sure.tied_up_to, sure.tied_error);
      const Doubles limit = limit_within<has_plain_allowance(kFormula)>(
          sure.maxima, expected, max(unit * sure.ordinary_up_to, tied));
      const Mask found = (error > passing) & (error + DBL_MIN <= limit);
      return SortedVector{clears<kFormula>(applied, safe, actual, expected, bound),
                          reads_bounds(kFormula) ? found & (bound >= 0.0) : found};
    };
    return sort_by_step(words, test, sides, bounds);
  }
};

template <typename Kernel, Formula kFormula, Encoding kActual>
auto for_expected(const Codes& codes) {
  if constexpr (kFormula < kFirstTosaFormula) {
    constexpr Encoding kFloat32 = Encoding::kFloat32;
    if (codes.expected.encoding == kActual) return Kernel::template run<kFormula, kActual, kActual>;
    if (codes.expected.encoding == kFloat32)
      return Kernel::template run<kFormula, kActual, kFloat32>;
  }
  return Kernel::template run<kFormula, kActual, Encoding::kFloat64>;
}

template <typename Kernel, Formula kFirst, Formula kLast>
auto compiled_for(const AppliedRule& applied, const Codes& codes) {
  return for_formula<kFirst, kLast>(applied.params.formula, [&]<Formula kFormula>() {
    const auto choose = [&]<Encoding kActual>() {
      return for_expected<Kernel, kFormula, kActual>(codes);
    };
    const Encoding actual = codes.actual.encoding;
    return actual == Encoding::kFloat64 ? choose.template operator()<Encoding::kFloat64>()
                                        : for_narrow(actual, choose);
  });
}

Sorted prefilter_f64(const AppliedRule& applied, const SafeLimits& safe, const Codes& codes,
                     const double* bounds, int words) {
  const auto run = compiled_for<Prefilter, Formula::kUlp, kLastFormula>(applied, codes);
  return run(applied, safe, codes, bounds, words);
}

bool prefilter_dot_product(const AppliedRule& applied, const SafeLimits& safe, const Codes& codes,
                           const double* bounds, ErrorSums& sums) {
  const auto run =
      compiled_for<DotProductPrefilter, Formula::kDotProduct, Formula::kDotProduct>(applied, codes);
  return run(applied, safe, codes, bounds, sums);
}

Sorted sort_f64(const AppliedRule& applied, const FailureLimits& sure, const Codes& codes,
                const double* bounds, int words) {
  const auto run = compiled_for<Sorter, Formula::kUlp, Formula::kPerElement>(applied, codes);
  return run(applied, sure, codes, bounds, words);
}

}  // namespace
}  // namespace ulpcheck
