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

template <typename Source, unsigned kRefinements>
bool screen_and_add(const ScreenLimits& limits, const Codes& codes, SumColumns& sums,
                    LaneSet& passes) {
  Source source{{limits, kRefinements, codes}};
  constexpr auto kForm = ScreenLimits::Form::kMaximaAlone;
  passes = sort_lanes<Source, kForm, kRefinements>(source, limits, kBlockWords).passes;
  return source.totals.add_to(sums);
}

template <Encoding kActual, Encoding kExpected, int kSums>
SummingScreen summing_screen_with(unsigned refinements) {
  using Loops = DirectLoops<kActual, kExpected>;
  if constexpr (Loops::kExist && kLanes > 2) {  // Narrower vectors would run out of registers.
    if (!Loops::take(refinements)) return nullptr;
    return for_refinements<Loops::kGiven, Loops::kOpen>(refinements, []<unsigned kChosen>() {
      return screen_and_add<SummingSource<kActual, kExpected, kSums>, kChosen>;
    });
  }
  return nullptr;
}

SummingScreen summing_screen_for(const Codes& codes, unsigned refinements, SumColumns::Sum last) {
  return for_stored_pair(codes, [&]<Encoding kActual, Encoding kExpected>() {
    return last > SumColumns::kDE
               ? summing_screen_with<kActual, kExpected, SumColumns::kSums>(refinements)
               : summing_screen_with<kActual, kExpected, SumColumns::kDE + 1>(refinements);
  });
}

}  // namespace
}  // namespace ulpcheck
