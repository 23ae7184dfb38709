// Sorts lanes into sure passes and sure failures, by the terms of ScreenLimits that are in use.
// engine/fast_paths/screen_limits.cpp proves them.
#pragma once

#include "kernels/screen_sources.hpp"

namespace ulpcheck {
namespace {

// limit - error, as integers: negative where the error is above the limit, or NaN.
inline Bits room_left(Floats limit, Floats error) { return Bits(Words(limit) - Words(error)); }
inline Bits room_left(simd::Vector limit, simd::Vector error) { return Bits(limit) - Bits(error); }

struct Room {
  Bits to_limit, to_allowance;
};

template <bool kInFloat32, ScreenLimits::Form kForm, unsigned kRefinements>
struct Terms {
  using Lanes = ScreenLanes<kInFloat32>;
  using Vector = typename Lanes::Vector;

  struct Pair {
    Pair(Line line) : slope(Lanes::spread(line.slope)), intercept(Lanes::spread(line.intercept)) {}
    Vector sum(Vector x) const { return simd::multiply_add(x, slope, intercept); }
    Vector larger(Vector x) const { return most(x * slope, intercept); }
    Vector smaller(Vector x) const { return least(x * slope, intercept); }
    Vector slope, intercept;
  };

  [[gnu::always_inline]] Room room(typename Lanes::Measured lanes) const {
    using enum ScreenLimits::Form;
    constexpr bool kTakesZeros = kRefinements & ScreenLimits::kZeroReferences;
    const Vector size = size_of(lanes.expected), binade = binade_of(lanes.expected);
    Vector allowance = allowed.intercept, limit = absolute;

    if constexpr (kForm == kCloseAlone || kForm == kClose) {
      limit = least(allowed.sum(size), limit);
    } else if constexpr (kForm == kUlp) {
      limit = least(allowed.larger(binade), limit);
    } else if constexpr (kForm == kFailingClose || kForm == kFailingRelative) {
      allowance = allowed.sum(size);
      Vector most_ordinary = ordinary.sum(size);
      if constexpr (kForm == kFailingRelative)
        most_ordinary = binade < least_failing ? allowance : most_ordinary;
      limit = least(most_ordinary, limit);
    } else if constexpr (kForm == kFailingUlp) {
      allowance = allowed.larger(binade);
      Vector most_ordinary = ordinary.sum(allowance);
      if constexpr (kRefinements & ScreenLimits::kTiesWithBar) {
        most_ordinary = most(tied.smaller(binade), most_ordinary);
      }
      limit = least(binade < least_failing ? allowance : most_ordinary, limit);
      if constexpr (kTakesZeros) allowance = lanes.expected == 0 ? allowed_at_zero : allowance;
    }

    if constexpr (kRefinements & ScreenLimits::kFineMaxima) {
      limit = least(size * relative, least(ulps.larger(binade), limit));
    } else if constexpr (kForm != kCloseAlone) {
      limit = least(binade * least_factor, limit);
    }
    if constexpr (kTakesZeros) limit = lanes.expected == 0 ? limit_at_zero : limit;
    return {room_left(limit, lanes.error), room_left(allowance, lanes.error)};
  }

  const ScreenLimits& given;
  const Vector absolute = Lanes::spread(given.absolute), relative = Lanes::spread(given.relative);
  const Vector least_factor = Lanes::spread(given.least_factor);
  const Vector least_failing = Lanes::spread(given.least_failing);
  const Vector allowed_at_zero = Lanes::spread(given.allowed_at_zero);
  const Vector limit_at_zero = Lanes::spread(given.limit_at_zero);
  const Pair ulps = given.ulps, allowed = given.allowed, ordinary = given.ordinary;
  const Pair tied = given.tied;
};

template <typename Source, ScreenLimits::Form kForm, unsigned kRefinements>
[[gnu::noinline]] Sorted screen_from(const Source& given, const ScreenLimits& limits, int words) {
  Source source = given;
  using Bytes = std::int8_t __attribute__((vector_size(sizeof(Bits))));
  constexpr std::int8_t kSureFailure = -ScreenLimits::kUnsureSteps;
  const Terms<Source::kInFloat32, kForm, kRefinements> terms{limits};

  Sorted sorted = begin_sorting(words);
  if constexpr (kForm < ScreenLimits::Form::kFailingConstant) sorted.failures = {};
  for (long step = 0; step < words * kWordLanes; step += kScreenStep) {
    Room room[4];  // In 32-bit lanes.
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      room[i] = terms.room(source.read(step, i * kFloatLanes));
      if constexpr (!Source::kInFloat32) {
        const Room more = terms.room(source.read(step, i * kFloatLanes + kLanes));
        room[i] = {simd::high_words(room[i].to_limit, more.to_limit),
                   simd::high_words(room[i].to_allowance, more.to_allowance)};
      }
    }
    const auto as_bytes = [&](Bits Room::* to) {
      const Bits bytes =
          simd::saturate_to_bytes(room[0].*to, room[1].*to, room[2].*to, room[3].*to);
      return Bytes(Source::kInFloat32 ? bytes : simd::in_lane_order(bytes));
    };
    Bytes beyond = as_bytes(&Room::to_limit);
    if constexpr (kForm >= ScreenLimits::Form::kFailingConstant) {
      const Bytes left = as_bytes(&Room::to_allowance);
      store_step<kScreenStep>(sorted.failures, step, lane_bits((left < kSureFailure) & ~beyond));
      beyond |= left;
    }
    store_step<kScreenStep>(sorted.passes, step, ~lane_bits(beyond));
  }
  return sorted;
}

// Returns screen_from for a form, with the refinements kGiven and those of kOpen that are asked
// for.
template <typename Source, unsigned kGiven, unsigned kOpen>
auto screen_with(ScreenLimits::Form form, unsigned refinements) {
  using enum ScreenLimits::Form;
  if constexpr (constexpr unsigned kOne = kOpen & -kOpen; kOne != 0) {
    return refinements & kOne ? screen_with<Source, kGiven | kOne, kOpen - kOne>(form, refinements)
                              : screen_with<Source, kGiven, kOpen - kOne>(form, refinements);
  } else {
    constexpr unsigned kUntied = kGiven & ~ScreenLimits::kTiesWithBar;
    constexpr auto kRelative = Source::kInFloat32 ? kFailingClose : kFailingRelative;
    switch (form) {
      case kCloseAlone:
        return screen_from<Source, kCloseAlone, 0>;
      case kMaximaAlone:
        return screen_from<Source, kMaximaAlone, kUntied>;
      case kClose:
        return screen_from<Source, kClose, kUntied>;
      case kUlp:
        return screen_from<Source, kUlp, kUntied>;
      case kFailingConstant:
        return screen_from<Source, kFailingConstant, kUntied>;
      case kFailingClose:
        return screen_from<Source, kFailingClose, kUntied>;
      case kFailingRelative:
        return screen_from<Source, kRelative, kUntied>;
      case kFailingUlp:
        break;
    }
    return screen_from<Source, kFailingUlp, kGiven>;
  }
}

template <typename Source>
Sorted screen_through_buffer(const ScreenLimits& limits, unsigned refinements, const Codes& codes,
                             int expected_bytes, int words) {
  using enum ScreenLimits::Refinement;
  Buffer<Source::kInFloat32> buffer;
  buffer.template fill<Source>(limits, refinements, codes, words);
  using Reader = typename Buffer<Source::kInFloat32>::Reader;
  const auto run = screen_with<Reader, 0, kFineMaxima | kTiesWithBar | kZeroReferences>(
      limits.form, refinements);
  return run(buffer.reader(codes.expected, expected_bytes), limits, words);
}

template <typename Source, int kExpectedBytes>
Sorted screen_moduli(const ScreenLimits& limits, unsigned refinements, const Codes& codes,
                     int words) {
  return screen_through_buffer<Source>(limits, refinements, codes, kExpectedBytes, words);
}

// A loop straight from the codes is a third faster, but each takes time to compile. So there are
// such loops for the common types and refinements, and fewer for narrow vectors.
template <Encoding kActual, Encoding kExpected>
Sorted screen_real(const ScreenLimits& limits, unsigned refinements, const Codes& codes,
                   int words) {
  using enum ScreenLimits::Refinement;
  using Source = RealSource<kActual, kExpected>;
  constexpr bool kIsCommon = kActual < Encoding::kInt8 && bytes_of(kActual) <= bytes_of(kExpected);

  // Plain rounding needs the fine maxima, the more so the fewer bits it keeps. Float64 lanes wait
  // for memory, and so get them for nothing.
  constexpr bool kIsFine = kActual == Encoding::kFloat8 || !Source::kInFloat32;
  constexpr bool kMayBeFine = !kIsFine && kActual != Encoding::kFloat16 && bytes_of(kExpected) == 4;
  constexpr unsigned kGiven = kIsFine ? kFineMaxima : 0u;
  constexpr unsigned kOpen = kLanes == 2 ? 0u : kZeroReferences | (kMayBeFine ? kFineMaxima : 0u);
  if constexpr (kIsCommon) {
    if ((refinements & ~(kGiven | kOpen)) == 0) {
      return screen_with<Source, kGiven, kOpen>(limits.form, refinements)(
          Source(limits, kGiven | refinements, codes), limits, words);
    }
  }
  const auto run = refinements & (kExactErrors | kInfinities)
                       ? screen_through_buffer<RealSource<kActual, kExpected, true>>
                       : screen_through_buffer<Source>;
  return run(limits, refinements, codes, bytes_of(kExpected), words);
}

Screen screen_for(const Codes& codes, Screened numbers) {
  using enum Encoding;
  if (numbers == Screened::kRoughModuli) return screen_moduli<RoughModulusSource, 8>;
  if (numbers != Screened::kModuli) {
    return for_stored_pair(codes, []<Encoding kActual, Encoding kExpected>() {
      return screen_real<kActual, kExpected>;
    });
  }
  return codes.actual.encoding == kFloat64 ? screen_moduli<ModulusSource<kFloat64, kFloat64>, 16>
         : codes.expected.encoding == kFloat64
             ? screen_moduli<ModulusSource<kFloat32, kFloat64>, 16>
             : screen_moduli<ModulusSource<kFloat32, kFloat32>, 8>;
}

}  // namespace
}  // namespace ulpcheck
