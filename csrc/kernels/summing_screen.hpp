// One loop for the two things that a report on a whole-tensor rule needs of each block: its raw
// sums, and whether the screen passes all its lanes.
#pragma once

#include "kernels/block_screen.hpp"

namespace ulpcheck {
namespace {

// Counts the lanes whose difference is NaN. Against ordinary references, `actual` is NaN there.
template <bool kInFloat32>
struct Nans {
  using Lanes = ScreenLanes<kInFloat32>;
  using Vector = typename Lanes::Vector;

  // Returns the lanes with zeros in their place.
  [[gnu::always_inline]] Differences<Vector> take_out(Differences<Vector> lanes) {
    const auto is_number = lanes.d == lanes.d;
    numbers -= is_number;
    highest = most(Floats(binade_of(lanes.e)), highest);  // A double's binade is in its top word.
    return {Vector(Bits(lanes.e) & Bits(is_number)), Vector(Bits(lanes.d) & Bits(is_number))};
  }
  bool has_references_below(double limit) const {
    return lane_bits(Vector(highest) < Lanes::spread(limit)) == (1u << Lanes::kCount) - 1;
  }
  int count(int words) const {
    int total = words * kWordLanes;
    for (int lane = 0; lane < Lanes::kCount; ++lane) total -= numbers[lane];
    return total;
  }

  decltype(Vector{} != Vector{}) numbers = {};
  Floats highest = {};
};

template <Encoding kActual, Encoding kExpected, int kSums, bool kBesideNans, typename Test>
Summed screen_and_add(const ScreenLimits& limits, const Codes& codes, int words, SumColumns& sums) {
  BlockTotals<kSums, kActual, kExpected> totals;
  Test all_pass{limits};
  Nans<fits_float32(kExpected)> nans;
  const auto add = [&](int offset, auto x, auto y) __attribute__((always_inline)) {
    const auto first = kBesideNans ? nans.take_out(x) : x;
    const auto second = kBesideNans ? nans.take_out(y) : y;
    totals.add(offset, first, second);
    all_pass.add(x.e, first.d), all_pass.add(y.e, second.d);
  };
  for_each_two<kActual, kExpected>(codes, nullptr, words, add);
  if (kBesideNans && !nans.has_references_below(limits.fails_nans_below)) return {Summed::kNothing};
  if (!totals.add_to(sums)) return {Summed::kNothing};
  return {all_pass.holds() ? Summed::kPasses : Summed::kDoubts,
          kBesideNans ? nans.count(words) : 0};
}

template <Encoding kActual, Encoding kExpected, int kSums, bool kBesideNans>
SummingScreen summing_screen_with(ScreenLimits::Form form, unsigned refinements) {
  using Form = ScreenLimits::Form;
  const auto loop = []<Form kForm, unsigned kChosen>() -> SummingScreen {
    // Each loop takes time to compile, and these would seldom run.
    if constexpr (kForm == Form::kUlp || (kBesideNans && kForm == Form::kCloseAlone)) {
      return nullptr;
    } else {
      using Test = AllPass<fits_float32(kExpected), kForm, kChosen>;
      return screen_and_add<kActual, kExpected, kSums, kBesideNans, Test>;
    }
  };
  return for_all_pass<kActual, kExpected, SummingScreen>(form, refinements, loop);
}

SummingScreen summing_screen_for(const Codes& codes, ScreenLimits::Form form, unsigned refinements,
                                 SumColumns::Sum last, bool beside_nans) {
  return for_summed_pair(codes, [&]<Encoding kActual, Encoding kExpected>() {
    const auto of_sums = [&]<int kSums>() {
      return beside_nans ? summing_screen_with<kActual, kExpected, kSums, true>(form, refinements)
                         : summing_screen_with<kActual, kExpected, kSums, false>(form, refinements);
    };
    return last > SumColumns::kDE ? of_sums.template operator()<SumColumns::kSums>()
                                  : of_sums.template operator()<SumColumns::kDE + 1>();
  });
}

}  // namespace
}  // namespace ulpcheck
