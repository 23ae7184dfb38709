// Whether the screen passes all the lanes of a block. Nearly every block does, and to answer for
// them all is cheaper than to gather them.
#pragma once

#include "kernels/raw_sums.hpp"
#include "kernels/screen.hpp"

namespace ulpcheck {
namespace {

template <bool kInFloat32, ScreenLimits::Form kForm, unsigned kRefinements>
struct AllPass {
  using Vector = typename ScreenLanes<kInFloat32>::Vector;

  [[gnu::always_inline]] void add(Vector e, Vector d) {
    rooms |= terms.room({size_of(d * scale), e}).to_limit;
  }
  bool holds() const { return lane_bits(Vector(rooms)) == 0; }

  const ScreenLimits& limits;
  const Terms<kInFloat32, kForm, kRefinements> terms{limits};
  const Vector scale = error_scale<kInFloat32>(limits, kRefinements);
  Bits rooms = {};
};

// With no refinements the errors need no scaling, as a fused multiply-add has the sign of its exact
// result. A rounded result that is below a limit was not above it, so Close admits no tie.
template <ScreenLimits::Form kForm>
struct AllPass<true, kForm, 0> {
  using Form = ScreenLimits::Form;
  static constexpr bool kIsClose = kForm == Form::kClose || kForm == Form::kCloseAlone;

  [[gnu::always_inline]] void add(Floats e, Floats d) {
    const Floats error = abs(d);
    const auto room_for = [&](Floats x) { return Bits(simd::multiply_add(binade(e), x, -error)); };
    largest = most(error, largest);
    if constexpr (kForm != Form::kCloseAlone) rooms |= room_for(factor);
    if constexpr (kForm == Form::kUlp) rooms |= room_for(slope) & room_left(intercept, error);
    if constexpr (kIsClose) excess = most(simd::multiply_add(-abs(e), slope, error), excess);
  }
  bool holds() const {
    const Bits room = rooms | room_left(repeated(limits.unscaled.absolute), largest);
    return lane_bits(Floats(kIsClose ? room | ~Bits(excess < intercept) : room)) == 0;
  }

  const ScreenLimits& limits;
  const Floats factor = repeated(limits.unscaled.least_factor);
  const Floats slope = repeated(limits.unscaled.slope);
  const Floats intercept = repeated(limits.unscaled.intercept);
  Floats largest = {}, excess = repeated(-1);  // Of negative ones, most() keeps any.
  Bits rooms = {};
};

template <Encoding kActual, Encoding kExpected, typename Test>
bool passes_block(const ScreenLimits& limits, const Codes& codes, int words) {
  Test all_pass{limits};
  const auto add = [&](int, auto x, auto y) __attribute__((always_inline)) {
    all_pass.add(x.e, x.d), all_pass.add(y.e, y.d);
  };
  for_each_two<kActual, kExpected>(codes, nullptr, words, add);
  return all_pass.holds();
}

// Returns choose<form, refinements>() as AllPass takes them, or null if it has no such loop.
template <Encoding kActual, Encoding kExpected, typename Loop, typename Choose>
Loop for_all_pass(ScreenLimits::Form form, unsigned refinements, Choose choose) {
  using Form = ScreenLimits::Form;
  using Loops = DirectLoops<kActual, kExpected>;
  // Narrower vectors would run out of registers, and may lack a fused multiply-add.
  if constexpr (Loops::kExist && (kLanes > 2 || !fits_float32(kExpected))) {
    if (!Loops::take(refinements)) return nullptr;
    if (form == Form::kCloseAlone) return choose.template operator()<Form::kCloseAlone, 0>();
    constexpr unsigned kOpen = Loops::kOpen & ~ScreenLimits::kTiesWithBar;
    return for_refinements<Loops::kGiven, kOpen>(refinements, [&]<unsigned kChosen>() -> Loop {
      if (form == Form::kClose) return choose.template operator()<Form::kClose, kChosen>();
      if (form == Form::kUlp) return choose.template operator()<Form::kUlp, kChosen>();
      if (form != Form::kMaximaAlone) return nullptr;
      return choose.template operator()<Form::kMaximaAlone, kChosen>();
    });
  }
  return nullptr;
}

BlockScreen block_screen_for(const Codes& codes, ScreenLimits::Form form, unsigned refinements) {
  return for_any_pair(codes, [&]<Encoding kActual, Encoding kExpected>() {
    const auto loop = []<ScreenLimits::Form kForm, unsigned kChosen>() {
      return passes_block<kActual, kExpected, AllPass<fits_float32(kExpected), kForm, kChosen>>;
    };
    return for_all_pass<kActual, kExpected, BlockScreen>(form, refinements, loop);
  });
}

}  // namespace
}  // namespace ulpcheck
