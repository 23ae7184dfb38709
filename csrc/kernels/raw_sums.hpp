// The plain sums behind a cosine, a correlation and a relative norm, read from the stored codes.
// result/raw_sums.hpp states their error bound.
#pragma once

#include <type_traits>

#include "kernels/floats.hpp"
#include "kernels/stream.hpp"

namespace ulpcheck {
namespace {

// The lanes of `x` that are in the set, and zeros for the rest.
inline simd::Vector only(const std::uint64_t* lanes, long step, int offset, simd::Vector x) {
  return select(mask_at(lanes, step + offset), x, 0.0).raw;
}
inline Floats only(const std::uint64_t* lanes, long step, int offset, Floats x) {
  const auto bits = load_as<std::uint32_t>(reinterpret_cast<const std::byte*>(lanes) + step / 8);
  UnsignedWords lane_bit{};
  for (int i = 0; i < kFloatLanes; ++i) lane_bit[i] = 1u << (offset + i);
  return as_floats(words_of(x) & ((lane_bit & bits) == lane_bit));
}

// A vector of e, and of d = actual - e.
template <typename Vector>
struct Differences {
  Vector e, d;
};

// Calls visit(column, doubles) on a cache line of numbers. Narrow ones are twice as many as the
// columns, so the line's two halves are joined first.
template <typename Vector, int kParts, typename Join, typename Visit>
[[gnu::always_inline]] inline void fold_line(const Vector (&line)[kParts], Join join, Visit visit) {
  using Number = decltype(+Vector{}[0]);
  constexpr int kColumns = SumColumns::kColumns;
  if constexpr (std::is_same_v<Number, double>) {
#pragma GCC unroll 4
    for (int part = 0; part < kParts; ++part) visit(part * kLanes, line[part]);
  } else {
    Vector folded[(kParts + 1) / 2];
    if constexpr (kParts == 1) {
      folded[0] =
          join(line[0], shuffle<[](int lane) { return lane ^ kColumns; }>(line[0], line[0]));
    }
#pragma GCC unroll 4
    for (int part = 0; part < kParts / 2; ++part)
      folded[part] = join(line[part], line[part + kParts / 2]);
    constexpr auto widen = std::is_same_v<Number, int> ? simd::load_int32 : simd::load_float32;
#pragma GCC unroll 8
    for (int column = 0; column < kColumns; column += kLanes) {
      visit(column, widen(reinterpret_cast<const std::byte*>(folded) + column * sizeof(Number)));
    }
  }
}

// Adds a block's totals, which are one cache line for each sum.
template <int kSums, typename Vector, int kParts>
[[gnu::always_inline]] inline void add_totals(const Vector (&totals)[kSums][kParts],
                                              SumColumns& sums) {
  const auto plus = [](Vector x, Vector y) { return x + y; };
#pragma GCC unroll 8
  for (int sum = 0; sum < kSums; ++sum) {
    double* total = sums.totals[sum];
    fold_line(totals[sum], plus,
              [&](int at, Doubles x) { store(total + at, load(total + at) + x); });
  }
  double* largest = sums.largest_squares;
  fold_line(
      totals[SumColumns::kEE], [](Vector x, Vector y) { return x > y ? x : y; },
      [&](int at, Doubles x) { store(largest + at, max(load(largest + at), x)); });
}

// Every CPU keeps one cache line of running totals for each sum, so the result does not depend on
// the width of its vectors. Terms are added in pairs, so that a total with no register of its own
// holds up the loop only half as often.
template <int kSums, Encoding kActual, Encoding kExpected>
class BlockTotals {
 public:
  using Vector = VectorOfLanes<fits_float32(kExpected)>;
  static constexpr int kCount = sizeof(Vector) / sizeof(Vector{}[0]), kParts = 64 / sizeof(Vector);

  [[gnu::always_inline]] BlockTotals() {
#pragma GCC unroll 32
    for (int i = 0; i < kSums * kParts; ++i) totals_[i / kParts][i % kParts] = Vector{};
  }

  [[gnu::always_inline]] void add(int offset, Differences<Vector> x, Differences<Vector> y) {
    using enum SumColumns::Sum;
    const int part = offset / kCount % kParts;
    const auto add_products = [&](int sum, Vector x1, Vector x2, Vector y1,
                                  Vector y2) __attribute__((always_inline)) {
      Vector& total = totals_[sum][part];
      if constexpr (kFuses) {
        total = simd::fused_multiply_add(y1, y2, simd::fused_multiply_add(x1, x2, total));
      } else {
        total += x1 * x2 + y1 * y2;
      }
    };
    add_products(kEE, x.e, x.e, y.e, y.e), add_products(kDD, x.d, x.d, y.d, y.d);
    if constexpr (kSums > kDE) add_products(kDE, x.d, x.e, y.d, y.e);
    if constexpr (kSums > kE) totals_[kE][part] += x.e + y.e, totals_[kD][part] += x.d + y.d;
  }

  // Adds nothing and returns false if a total is huge or not finite.
  [[gnu::always_inline]] bool add_to(SumColumns& sums) const {
    constexpr float kLargest = 0x1p120f;
    for (int part = 0; part < kParts; ++part) {
      const Vector squares = totals_[SumColumns::kEE][part] + totals_[SumColumns::kDD][part];
      if (lane_bits(squares < kLargest) != (1u << kCount) - 1) return false;
    }
    add_totals(totals_, sums);
    return true;
  }

 private:
  // Narrow codes leave no time for two instructions. Their products are mostly exact, which is
  // what lets a CPU with no fused multiply-add imitate it cheaply.
  static constexpr bool kFuses = bytes_of(kActual) < 4 && bytes_of(kExpected) < 4;
  Vector totals_[kSums][kParts];
};

// Calls visit(offset, x, y) for each vector in the first half of a step, and its like in the
// second. With kMasked, the lanes outside the set are zeros.
template <Encoding kActual, Encoding kExpected, bool kMasked = false, typename Visit>
[[gnu::always_inline]] inline void for_each_two(const Codes& codes, const std::uint64_t* lanes,
                                                int words, Visit visit) {
  constexpr bool kInFloat32 = fits_float32(kExpected);
  Streams<kActual, kExpected> sides(codes);
  const auto read = [&](long step, int offset) __attribute__((always_inline)) {
    auto e = sides.expected.template lanes<kInFloat32>(offset);
    auto d = sides.actual.template less<kInFloat32>(offset, e);
    if constexpr (kMasked) e = only(lanes, step, offset, e), d = only(lanes, step, offset, d);
    return Differences<decltype(e)>{e, d};
  };
  const auto visit_step = [&](long step) __attribute__((always_inline)) {
#pragma GCC unroll 8
    for (int offset = 0; offset < kStepLanes / 2; offset += kInFloat32 ? kFloatLanes : kLanes) {
      const auto first = read(step, offset);
      visit(offset, first, read(step, offset + kStepLanes / 2));
    }
  };
  for_each_step(words, visit_step, sides);
}

template <bool kMasked, int kSums, Encoding kActual, Encoding kExpected>
bool add_raw_sums_by(const Codes& codes, const std::uint64_t* lanes, int words, SumColumns& sums) {
  BlockTotals<kSums, kActual, kExpected> totals;
  for_each_two<kActual, kExpected, kMasked>(
      codes, lanes, words, [&](int offset, auto x, auto y) { totals.add(offset, x, y); });
  if (!totals.add_to(sums)) return false;
  sums.has_difference |= sums.totals[SumColumns::kDD][0] > 0;
  if (sums.has_difference) return true;
  Bits differences{};
  for_each_two<kActual, kExpected, kMasked>(
      codes, lanes, words, [&](int, auto x, auto y) { differences |= Bits(x.d) | Bits(y.d); });
  sums.has_difference = !is_zero(differences);
  return true;
}

// The sums of 8-bit integers are exact in 32 bits, and one instruction multiplies and adds pairs.
template <int kSums, Encoding kEncoding>
bool add_byte_sums(const Codes& codes, const std::uint64_t*, int words, SumColumns& sums) {
  using enum SumColumns::Sum;
  using Halves = std::int16_t __attribute__((vector_size(sizeof(Bits))));
  using UnsignedHalves = std::uint16_t __attribute__((vector_size(sizeof(Bits))));
  constexpr int kParts = 64 / sizeof(Bits);
  Streams<kEncoding, kEncoding> sides(codes);
  Words totals[kSums][kParts];
#pragma GCC unroll 32
  for (int i = 0; i < kSums * kParts; ++i) totals[i / kParts][i % kParts] = Words{};
  const auto add = [&](int part, Halves actual, Halves e) {
    const auto add_product = [&](int sum, Halves x, Halves y) {
      totals[sum][part] += Words(simd::multiply_pairs(Bits(x), Bits(y)));
    };
    const Halves d = actual - e, ones = Halves{} + 1;
    add_product(kEE, e, e), add_product(kDD, d, d);
    if constexpr (kSums > kDE) add_product(kDE, d, e);
    if constexpr (kSums > kE) add_product(kE, e, ones), add_product(kD, d, ones);
  };
  const auto high = [](UnsignedHalves x) {
    return kEncoding == Encoding::kInt8 ? Halves(x) >> 8 : Halves(x >> 8);
  };
  const auto low = [&](UnsignedHalves x) {
    return kEncoding == Encoding::kInt8 ? high(x << 8) : Halves(x & 0xff);
  };
  const auto add_line = [&](long) __attribute__((always_inline)) {
    const std::byte* actual = sides.actual.template fetch<64>(0);
    const std::byte* expected = sides.expected.template fetch<64>(0);
#pragma GCC unroll 4
    for (int part = 0; part < kParts; ++part) {
      const auto x = load_as<UnsignedHalves>(actual + part * sizeof(Bits));
      const auto y = load_as<UnsignedHalves>(expected + part * sizeof(Bits));
      add(part, low(x), low(y)), add(part, high(x), high(y));
    }
  };
  for_each_step<64>(words, add_line, sides);
  add_totals(totals, sums);
  for (const Words squares : totals[kDD]) sums.has_difference |= !is_zero(Bits(squares));
  return true;
}

bool add_raw_sums(const Codes& codes, const std::uint64_t* lanes, SumColumns::Sum last, int words,
                  SumColumns& sums) {
  // Clang 14 loses the names of a `using enum` in a generic lambda.
  constexpr auto kDD = SumColumns::kDD, kDE = SumColumns::kDE, kD = SumColumns::kD;
  const auto run = for_summed_pair(codes, [&]<Encoding kActual, Encoding kExpected>() {
    if (lanes) {
      return last == kD ? add_raw_sums_by<true, kD + 1, kActual, kExpected>
                        : add_raw_sums_by<true, kDE + 1, kActual, kExpected>;
    }
    const auto up_to = []<int kLast>() {
      if constexpr (kActual == Encoding::kInt8 || kActual == Encoding::kUint8) {
        return add_byte_sums<kLast + 1, kActual>;
      } else {
        return add_raw_sums_by<false, kLast + 1, kActual, kExpected>;
      }
    };
    return last == kD    ? up_to.template operator()<kD>()
           : last == kDE ? up_to.template operator()<kDE>()
                         : up_to.template operator()<kDD>();
  });
  return run(codes, lanes, words, sums);
}

}  // namespace
}  // namespace ulpcheck
