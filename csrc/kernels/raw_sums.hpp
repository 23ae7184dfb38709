// The plain sums behind a cosine, a correlation and a relative norm, read from the stored codes.
// result/raw_sums.hpp states their error bound.
#pragma once

#include "kernels/floats.hpp"
#include "kernels/stream.hpp"

namespace ulpcheck {
namespace {

template <bool kInFloat32, Encoding kEncoding>
[[gnu::always_inline]] inline auto stream_terms(const Side& side, long step, int offset) {
  if constexpr (kInFloat32) {
    return stream_floats<kEncoding>(side, step, offset);
  } else {
    return stream<kEncoding>(side, step, offset).raw;
  }
}

inline simd::Vector only(const LaneSet& lanes, long lane, simd::Vector x) {
  return select(mask_at(lanes, lane), x, 0.0).raw;
}
inline Floats only(const LaneSet& lanes, long lane, Floats x) {
  Words lane_bit{};
  for (int i = 0; i < kFloatLanes; ++i) lane_bit[i] = 1 << i;
  const auto bits = static_cast<std::int32_t>(lanes.words[lane / kWordLanes] >> lane % kWordLanes);
  return as_floats(words_of(x) & ((lane_bit & bits) == lane_bit));
}

// Every CPU keeps one cache line of running totals for each sum, so the result does not depend on
// the width of its vectors.
template <bool kMasked, bool kMeans, Encoding kActual, Encoding kExpected>
bool add_raw_sums_by(const Codes& block, const LaneSet& lanes, int words, SumColumns& sums) {
  constexpr bool kInFloat32 = kExpected != Encoding::kFloat64;
  const Codes codes = block;
  using Vector = decltype(stream_terms<kInFloat32, kActual>(codes.actual, 0, 0));
  constexpr int kCount = kInFloat32 ? kFloatLanes : kLanes, kParts = 64 / sizeof(Vector);
  constexpr int kSums = kMeans ? SumColumns::kSums : SumColumns::kE;
  Vector totals[kSums][kParts];
#pragma GCC unroll 32
  for (int i = 0; i < kSums * kParts; ++i) totals[i / kParts][i % kParts] = Vector{};
  Bits differences{};
  for (long step = 0; step < words * kWordLanes; step += kStepLanes) {
#pragma GCC unroll 16
    for (int offset = 0; offset < kStepLanes; offset += kCount) {
      Vector e = stream_terms<kInFloat32, kExpected>(codes.expected, step, offset);
      Vector d = stream_terms<kInFloat32, kActual>(codes.actual, step, offset) - e;
      if constexpr (kMasked) e = only(lanes, step + offset, e), d = only(lanes, step + offset, d);
      const int part = offset / kCount % kParts;
      if constexpr (kMeans) totals[SumColumns::kE][part] += e, totals[SumColumns::kD][part] += d;
      totals[SumColumns::kEE][part] += e * e;
      totals[SumColumns::kDD][part] += d * d;
      totals[SumColumns::kDE][part] += d * e;
      differences |= __builtin_bit_cast(Bits, d);
    }
  }

  constexpr float kLargest = 0x1p120f;
  for (int part = 0; part < kParts; ++part) {
    const Vector squares = totals[SumColumns::kEE][part] + totals[SumColumns::kDD][part];
    if (lane_bits(squares < kLargest) != (1u << kCount) - 1) return false;
  }
  sums.has_difference |= !is_zero(differences);
#pragma GCC unroll 8
  for (int sum = 0; sum < kSums; ++sum) {
    const auto* found = reinterpret_cast<const std::byte*>(totals[sum]);
#pragma GCC unroll 8
    for (int column = 0; column < kCount * kParts; column += kLanes) {
      double* total = sums.totals[sum] + column;
      const Doubles more = kInFloat32 ? simd::load_float32(found + column * sizeof(float))
                                      : load(found + column * sizeof(double));
      store(total, load(total) + more);
      double* largest = sums.largest_squares + column;
      if (sum == SumColumns::kEE) store(largest, max(load(largest), more));
    }
  }
  return true;
}

bool add_raw_sums(const Codes& codes, const LaneSet* lanes, bool means, int words,
                  SumColumns& sums) {
  using enum Encoding;
  const auto choose = [&]<Encoding kActual, Encoding kExpected = kFloat64>() {
    if (lanes) {
      return means ? add_raw_sums_by<true, true, kActual, kExpected>
                   : add_raw_sums_by<true, false, kActual, kExpected>;
    }
    return means ? add_raw_sums_by<false, true, kActual, kExpected>
                 : add_raw_sums_by<false, false, kActual, kExpected>;
  };
  const Encoding reference = codes.expected.encoding;
  const auto run = reference == kInt8                  ? choose.operator()<kInt8, kInt8>()
                   : reference == kUint8               ? choose.operator()<kUint8, kUint8>()
                   : reference == kInt16               ? choose.operator()<kInt16, kInt16>()
                   : reference != kFloat64             ? for_narrow_pair(codes, choose)
                   : codes.actual.encoding != kFloat64 ? for_narrow(codes.actual.encoding, choose)
                                                       : choose.operator()<kFloat64>();
  return run(codes, lanes ? *lanes : LaneSet{}, words, sums);
}

}  // namespace
}  // namespace ulpcheck
