// One loop for the two things that a report on a whole-tensor rule needs of each block: its raw
// sums, and whether the screen passes all its lanes. Nearly every block does, and to answer for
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

// A fused multiply-add has the sign of the exact result, so the plainest form needs no scaling.
template <>
struct AllPass<true, ScreenLimits::Form::kMaximaAlone, 0> {
  [[gnu::always_inline]] void add(Floats e, Floats d) {
    largest = most(abs(d), largest);
    rooms |= Bits(simd::multiply_add(binade(e), factor, -abs(d)));
  }
  bool holds() const {
    return lane_bits(Floats(rooms | room_left(repeated(limits.unscaled_absolute), largest))) == 0;
  }

  const ScreenLimits& limits;
  const Floats factor = repeated(limits.unscaled_factor);
  Floats largest = {};
  Bits rooms = {};
};

template <Encoding kActual, Encoding kExpected, int kSums, typename Test>
Summed screen_and_add(const ScreenLimits& limits, const Codes& codes, int words, SumColumns& sums) {
  BlockTotals<kSums, kActual, kExpected> totals;
  Test all_pass{limits};
  for_each_two<kActual, kExpected>(codes, nullptr, words,
                                   [&](int offset, auto x, auto y) __attribute__((always_inline)) {
                                     totals.add(offset, x, y);
                                     all_pass.add(x.e, x.d), all_pass.add(y.e, y.d);
                                   });
  if (!totals.add_to(sums)) return Summed::kNothing;
  return all_pass.holds() ? Summed::kPasses : Summed::kDoubts;
}

template <Encoding kActual, Encoding kExpected, int kSums>
SummingScreen summing_screen_with(ScreenLimits::Form form, unsigned refinements) {
  using Loops = DirectLoops<kActual, kExpected>;
  // Narrower vectors would run out of registers, and may lack a fused multiply-add.
  if constexpr (Loops::kExist && kLanes > 2) {
    const auto of_form = [&]<unsigned kChosen>() -> SummingScreen {
      using Form = ScreenLimits::Form;
      constexpr bool kInFloat32 = fits_float32(kExpected);
      if (form == Form::kMaximaAlone) {
        using Test = AllPass<kInFloat32, Form::kMaximaAlone, kChosen>;
        return screen_and_add<kActual, kExpected, kSums, Test>;
      }
      if constexpr (bytes_of(kExpected) == 2) {  // Wider types have the time for two loops.
        using Test = AllPass<kInFloat32, Form::kClose, kChosen>;
        if (form == Form::kClose) return screen_and_add<kActual, kExpected, kSums, Test>;
      }
      return nullptr;
    };
    if (Loops::take(refinements))
      return for_refinements<Loops::kGiven, Loops::kOpen>(refinements, of_form);
  }
  return nullptr;
}

SummingScreen summing_screen_for(const Codes& codes, ScreenLimits::Form form, unsigned refinements,
                                 SumColumns::Sum last) {
  return for_stored_pair(codes, [&]<Encoding kActual, Encoding kExpected>() {
    return last > SumColumns::kDE
               ? summing_screen_with<kActual, kExpected, SumColumns::kSums>(form, refinements)
               : summing_screen_with<kActual, kExpected, SumColumns::kDE + 1>(form, refinements);
  });
}

}  // namespace
}  // namespace ulpcheck
