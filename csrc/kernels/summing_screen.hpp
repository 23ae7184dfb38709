// One loop for the two things that a report on a whole-tensor rule needs of each block: its raw
// sums, and the screen for new maxima.
#pragma once

#include "kernels/raw_sums.hpp"
#include "kernels/screen.hpp"

namespace ulpcheck {
namespace {

template <Encoding kActual, Encoding kExpected, int kSums>
struct SummingSource {
  using Plain = RealSource<kActual, kExpected>;
  static constexpr bool kInFloat32 = Plain::kInFloat32;

  [[gnu::always_inline]] typename Plain::Lanes::Measured read(long step, int offset) {
    const auto e = stream_lanes<kInFloat32, kExpected>(plain.codes.expected, step, offset);
    const auto d = stream_less<kInFloat32, kActual>(plain.codes.actual, step, offset, e);
    totals.add(offset, e, d);
    return {size_of(d * plain.scale), e};
  }

  const Plain plain;
  BlockTotals<kSums, typename Plain::Vector> totals = {};
};

template <typename Source, ScreenLimits::Form kForm, unsigned kRefinements>
bool screen_and_add(const ScreenLimits& limits, const Codes& codes, int words, SumColumns& sums,
                    Sorted& sorted) {
  Source source{{limits, kRefinements, codes}};
  sort_lanes<Source, kForm, kRefinements>(source, limits, words, sorted);
  return source.totals.add_to(sums);
}

template <Encoding kActual, Encoding kExpected, int kSums>
SummingScreen summing_screen_with(ScreenLimits::Form form, unsigned refinements) {
  using Loops = DirectLoops<kActual, kExpected>;
  if constexpr (Loops::kExist && kLanes > 2) {  // Narrower vectors would run out of registers.
    const auto of_form = [&]<unsigned kChosen>() -> SummingScreen {
      using Form = ScreenLimits::Form;
      using Source = SummingSource<kActual, kExpected, kSums>;
      if (form == Form::kMaximaAlone) return screen_and_add<Source, Form::kMaximaAlone, kChosen>;
      if constexpr (bytes_of(kExpected) == 2) {  // Wider types have the time for two loops.
        if (form == Form::kClose) return screen_and_add<Source, Form::kClose, kChosen>;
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
