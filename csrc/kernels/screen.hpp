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
  Bits to_limit, to_allowance;  // Beside NaNs, the second is negative just for a failure.
};

template <auto narrowed>
[[gnu::always_inline]] inline Room joined(Room x, Room y) {
  return {narrowed(x.to_limit, y.to_limit), narrowed(x.to_allowance, y.to_allowance)};
}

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

    if constexpr (kForm == kCloseAlone || kForm == kClose || kForm == kBesideNans) {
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
    }

    if constexpr (kRefinements & ScreenLimits::kFineMaxima) {
      limit = least(size * relative, least(ulps.larger(binade), limit));
    } else if constexpr (kForm != kCloseAlone) {
      limit = least(binade * least_factor, limit);
    }
    if constexpr (kTakesZeros) {
      limit = lanes.expected == 0 ? limit_at_zero : limit;
      allowance = lanes.expected == 0 ? allowed_at_zero : allowance;
    }
    if constexpr (kForm == kBesideNans) {
      // Against a finite reference, only a NaN has an error that is NaN.
      return {room_left(limit, lanes.error),
              room_left(infinity, lanes.error) & room_left(binade, fails_nans_below)};
    }
    return {room_left(limit, lanes.error), room_left(allowance, lanes.error)};
  }

  const ScreenLimits& given;
  const Vector absolute = Lanes::spread(given.absolute), relative = Lanes::spread(given.relative);
  const Vector least_factor = Lanes::spread(given.least_factor);
  const Vector least_failing = Lanes::spread(given.least_failing);
  const ScreenLimits::AtZero& at_zero =
      given.at_zero[(kRefinements & ScreenLimits::kFineMaxima) != 0];
  const Vector allowed_at_zero = Lanes::spread(at_zero.allowed);
  const Vector limit_at_zero = Lanes::spread(at_zero.limit);
  const Vector infinity = Lanes::spread(kInfinity);
  const Vector fails_nans_below = Lanes::spread(given.fails_nans_below);
  const Pair ulps = given.ulps, allowed = given.allowed, ordinary = given.ordinary;
  const Pair tied = given.tied;
};

template <typename Source, ScreenLimits::Form kForm, unsigned kRefinements>
[[gnu::noinline]] Sorted screen_from(const Source& given, const ScreenLimits& limits, int words) {
  using Bytes = std::int8_t __attribute__((vector_size(sizeof(Bits))));
  constexpr std::int8_t kSureFailure = -ScreenLimits::kUnsureSteps;
  const Terms<Source::kInFloat32, kForm, kRefinements> terms{limits};
  Source source = given;

  constexpr bool kFindsFailures = kForm >= ScreenLimits::Form::kBesideNans;
  Sorted sorted;
  Sorting<kScreenStep> sorting(sorted, words);
  const auto in_words = [&](int offset) __attribute__((always_inline)) {
    const Room room = terms.room(source.read(offset));
    if constexpr (Source::kInFloat32) return room;
    return joined<simd::high_words>(room, terms.room(source.read(offset + kLanes)));
  };
  const auto in_halves = [&](int offset) __attribute__((always_inline)) {
    const Room first = in_words(offset);
    return joined<simd::saturate_to_halves>(first, in_words(offset + kFloatLanes));
  };
  const auto store = [&](long step, Room room) __attribute__((always_inline)) {
    const auto signs = [](Bytes bytes) {
      const Bits unpacked = simd::in_order_after_saturating(Bits(bytes));
      return simd::sign_bits<1>(Source::kInFloat32 ? unpacked
                                                   : simd::in_order_after_high_words(unpacked));
    };
    Bytes beyond = Bytes(room.to_limit);
    std::uint64_t failures = 0;
    if constexpr (kForm == ScreenLimits::Form::kBesideNans) {
      failures = signs(Bytes(room.to_allowance));
    } else if constexpr (kFindsFailures) {
      const Bytes left = Bytes(room.to_allowance);
      failures = signs((left < kSureFailure) & ~beyond);
      beyond |= left;
    }
    sorting.store(step, ~signs(beyond), failures);
  };

  // Each step is stored amid the next, whose arithmetic then hides the latency of that. The first
  // store has only passes, and the next one overwrites it.
  Room last{};
  long last_step = 0;
  const auto screen_step = [&](long step) __attribute__((always_inline)) {
    const Room first = in_halves(0);
    store(last_step, last);
    last = joined<simd::saturate_to_bytes>(first, in_halves(kScreenStep / 2));
    last_step = step;
  };
  for_each_step<kScreenStep>(words, screen_step, source);
  if (words > 0) store(last_step, last);
  sorting.finish(kFindsFailures);
  return sorted;
}

// Returns choose<refinements>(), with kGiven and those of kOpen that are asked for.
template <unsigned kGiven, unsigned kOpen, typename Choose>
auto for_refinements(unsigned refinements, Choose choose) {
  if constexpr (constexpr unsigned kOne = kOpen & -kOpen; kOne != 0) {
    return refinements & kOne ? for_refinements<kGiven | kOne, kOpen - kOne>(refinements, choose)
                              : for_refinements<kGiven, kOpen - kOne>(refinements, choose);
  } else {
    return choose.template operator()<kGiven>();
  }
}

template <typename Source, unsigned kRefinements>
auto screen_of_form(ScreenLimits::Form form) {
  using enum ScreenLimits::Form;
  constexpr unsigned kUntied = kRefinements & ~ScreenLimits::kTiesWithBar;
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
    case kBesideNans:
      return screen_from<Source, kBesideNans, kUntied>;
    case kFailingConstant:
      return screen_from<Source, kFailingConstant, kUntied>;
    case kFailingClose:
      return screen_from<Source, kFailingClose, kUntied>;
    case kFailingRelative:
      return screen_from<Source, kRelative, kUntied>;
    case kFailingUlp:
      break;
  }
  return screen_from<Source, kFailingUlp, kRefinements>;
}

template <typename Source, unsigned kGiven, unsigned kOpen>
auto screen_with(ScreenLimits::Form form, unsigned refinements) {
  return for_refinements<kGiven, kOpen>(
      refinements, [=]<unsigned kChosen>() { return screen_of_form<Source, kChosen>(form); });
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
struct DirectLoops {
  static constexpr bool kExist =
      kActual < Encoding::kInt8 && (kActual == kExpected || bytes_of(kExpected) >= 4);

  // Plain rounding needs the fine maxima, the more so the fewer bits it keeps. They cost little in
  // float64 lanes while those wait for memory, as they do from 32 bits up.
  static constexpr bool kIsFine =
      kActual == Encoding::kFloat8 ||
      (!fits_float32(kExpected) && (bytes_of(kActual) >= 4 || kLanes == 2));
  static constexpr bool kMayBeFine = !kIsFine && bytes_of(kExpected) >= 4 &&
                                     (kActual != Encoding::kFloat16 || !fits_float32(kExpected));
  static constexpr unsigned kGiven = kIsFine ? ScreenLimits::kFineMaxima : 0u;
  static constexpr unsigned kOpen =
      kLanes == 2 ? 0u
                  : ScreenLimits::kZeroReferences | (kMayBeFine ? ScreenLimits::kFineMaxima : 0u) |
                        (bytes_of(kExpected) <= 2 ? ScreenLimits::kTiesWithBar : 0u);

  static bool take(unsigned refinements) { return (refinements & ~(kGiven | kOpen)) == 0; }
};

template <Encoding kActual, Encoding kExpected>
Sorted screen_real(const ScreenLimits& limits, unsigned refinements, const Codes& codes,
                   int words) {
  using enum ScreenLimits::Refinement;
  using Source = RealSource<kActual, kExpected>;
  using Loops = DirectLoops<kActual, kExpected>;
  if constexpr (Loops::kExist) {
    if (Loops::take(refinements)) {
      return screen_with<Source, Loops::kGiven, Loops::kOpen>(limits.form, refinements)(
          Source(limits, Loops::kGiven | refinements, codes), limits, words);
    }
  }
  constexpr auto kCheaply = Source::kInFloat32 ? Exactness::kOfZeroResults : Exactness::kNone;
  const auto run = refinements & (kExactErrors | kInfinities)
                       ? screen_through_buffer<RealSource<kActual, kExpected, Exactness::kAll>>
                       : screen_through_buffer<RealSource<kActual, kExpected, kCheaply>>;
  return run(limits, refinements, codes, bytes_of(kExpected), words);
}

Screen screen_for(const Codes& codes, Screened numbers) {
  using enum Encoding;
  if (numbers == Screened::kRoughModuli) return screen_moduli<RoughModulusSource, 8>;
  if (numbers != Screened::kModuli) {
    return for_any_pair(codes, []<Encoding kActual, Encoding kExpected>() {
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
