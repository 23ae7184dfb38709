// Loads, stores and loops over the vectors of a block in the CPU's memory.
#pragma once

#include "kernels/formulas.hpp"
#include "kernels/kernels.hpp"

namespace ulpcheck {
namespace {

// Returns choose<formula>(), so that a kernel's loop is compiled for each formula from kFirst to
// kLast.
template <Formula kFirst, Formula kLast, typename Choose>
auto for_formula(Formula formula, Choose choose) {
  if constexpr (kFirst != kLast) {
    constexpr auto kNext = static_cast<Formula>(static_cast<int>(kFirst) + 1);
    if (formula != kFirst) return for_formula<kNext, kLast>(formula, choose);
  }
  return choose.template operator()<kFirst>();
}

template <typename Vector>
inline Vector load_as(const void* bytes) {
  Vector vector;
  __builtin_memcpy(&vector, bytes, sizeof vector);
  return vector;
}
template <typename Vector, bool kInHalves>
inline Vector load_from_memory(const std::byte* bytes) {
#ifdef ULPCHECK_LOADS_IN_HALVES
  if constexpr (kInHalves) return Vector(simd::load_in_halves(bytes));
#endif
  return load_as<Vector>(bytes);
}
inline Doubles load(const void* values) { return load_as<simd::Vector>(values); }
inline void store(double* values, Doubles x) { __builtin_memcpy(values, &x.raw, sizeof x.raw); }

[[gnu::always_inline]] inline Pair load_pair(const Pairs& pairs, long lane) {
  const Doubles actual = load(pairs.actual + lane), expected = load(pairs.expected + lane);
  if (!pairs.difference) return {actual, expected, actual - expected, actual - expected};
  return {actual, expected, load(pairs.difference + lane), load(pairs.outward + lane)};
}

template <typename Vector>
inline bool is_zero(Vector bits) {
  static_assert(sizeof bits[0] == sizeof(std::uint64_t));
  std::uint64_t any = 0;
  for (unsigned i = 0; i < sizeof bits / sizeof any; ++i) any |= bits[i];
  return any == 0;
}

inline Doubles nan_where(Mask mask, Doubles x) { return select(mask, __builtin_nan(""), x); }

inline double largest_lane(Doubles x) {
  double largest = x.raw[0];
  for (int i = 1; i < kLanes; ++i) largest = x.raw[i] > largest ? x.raw[i] : largest;
  return largest;
}

// The lanes of a set that fall in the vector at `lane`.
inline Mask mask_at(const std::uint64_t* words, int lane) {
  return {simd::from_bits(words[lane / kWordLanes] >> lane % kWordLanes)};
}
inline Mask mask_at(const LaneSet& set, int lane) { return mask_at(set.words, lane); }

// Calls visit(lane) with the first lane of each vector.
template <typename Visit>
[[gnu::always_inline]] inline void for_each_vector(int words, Visit visit) {
  for (int lane = 0; lane < words * kWordLanes; lane += kLanes) visit(lane);
}

// Calls visit(step) with the first lane of each step, and then advances the cursors. The loop
// counts steps and not lanes, so that the compiler can turn a quotient of `step` into a product.
template <int kStep = kStepLanes, typename Visit, typename... Cursors>
[[gnu::always_inline]] inline void for_each_step(int words, Visit visit, Cursors&... cursors) {
  for (long number = 0; number < words * (kWordLanes / kStep); ++number) {
    visit(number * kStep);
    (cursors.advance(kStep), ...);
  }
}

// The lanes in which a comparison holds, or that are negative, as bits.
inline std::uint64_t lane_bits(Mask mask) { return simd::to_bits(mask.raw); }
template <typename Vector>
inline std::uint64_t lane_bits(Vector mask) {
  return simd::sign_bits<sizeof mask[0]>(__builtin_bit_cast(Bits, mask));
}

// The same for the vectors of a step.
template <int kStep, typename Vector, int kCount>
[[gnu::always_inline]] inline std::uint64_t step_bits(const Vector (&masks)[kCount]) {
  constexpr int kVectorLanes = kStep / kCount;
  std::uint64_t bits = 0;
#ifdef ULPCHECK_PACKS_SIGN_BITS
  if constexpr (kVectorLanes == 8) {
    const Bits low = simd::saturate_to_halves(Bits(masks[0]), Bits(masks[1]));
    const Bits high = simd::saturate_to_halves(Bits(masks[2]), Bits(masks[3]));
    return simd::sign_bits<1>(simd::in_order_after_saturating(simd::saturate_to_bytes(low, high)));
  } else if constexpr (kVectorLanes == 16) {
    return simd::packed_sign_bits(Bits(masks[0]), Bits(masks[1])) |
           simd::packed_sign_bits(Bits(masks[2]), Bits(masks[3])) << 32;
  }
#endif
#pragma GCC unroll 16
  for (int i = 0; i < kCount; ++i) bits |= lane_bits(masks[i]) << i * kVectorLanes;
  return bits;
}

template <int kStep = kStepLanes>
inline void store_step(LaneSet& set, long step, std::uint64_t bits) {
  __builtin_memcpy(reinterpret_cast<std::byte*>(set.words) + step / 8, &bits, kStep / 8);
}

template <typename Vector>
struct SortedVector {
  Vector passes, failures;
};
template <typename Vector>
SortedVector(Vector, Vector) -> SortedVector<Vector>;

// Collects the masks of one step's vectors as bits. Narrow lanes are cheaper to pack first.
template <typename Vector, int kVectorLanes, int kStep>
struct StepMasks {
  static constexpr bool kPacks = kVectorLanes != kLanes;
  Vector masks[kPacks ? kStep / kVectorLanes : 1];
  std::uint64_t bits = 0;

  [[gnu::always_inline]] void add(int offset, Vector mask) {
    if constexpr (kPacks) {
      masks[offset / kVectorLanes] = mask;
    } else {
      bits |= lane_bits(mask) << offset;
    }
  }
  [[gnu::always_inline]] std::uint64_t collected() const {
    if constexpr (kPacks) return step_bits<kStep>(masks);
    return bits;
  }
};

// The masks that test(offset) returns for each vector of a step. It is unrolled, so the offset is a
// constant.
template <int kVectorLanes, int kStep, typename Test>
[[gnu::always_inline]] inline std::uint64_t test_step(const Test& test) {
  StepMasks<decltype(test(0)), kVectorLanes, kStep> masks;
#pragma GCC unroll 16
  for (int i = 0; i < kStep; i += kVectorLanes) masks.add(i, test(i));
  return masks.collected();
}

// Gathers those masks for each step, as the cursors advance.
template <int kVectorLanes = kLanes, int kStep = kStepLanes, typename Test, typename... Cursors>
[[gnu::always_inline]] inline LaneSet lanes_by_step(int words, Test test, Cursors&... cursors) {
  LaneSet set{};
  const auto gather = [&](long step) __attribute__((always_inline)) {
    store_step<kStep>(set, step, test_step<kVectorLanes, kStep>(test));
  };
  for_each_step<kStep>(words, gather, cursors...);
  return set;
}

// Fills a Sorted, a step of lanes at a time.
template <int kStep>
class Sorting {
 public:
  // Only the words that a kernel will not reach need clearing, which is slow for so many bytes.
  [[gnu::always_inline]] Sorting(Sorted& sorted, int words) : sorted_(sorted) {
    for (int word = words; word < kBlockWords; ++word) {
      sorted.passes.words[word] = sorted.failures.words[word] = 0;
    }
  }

  [[gnu::always_inline]] void store(long step, std::uint64_t passes, std::uint64_t failures) {
    store_step<kStep>(sorted_.passes, step, passes);
    store_step<kStep>(sorted_.failures, step, failures);
    settled_ &= passes | failures;
    if constexpr (kCountsSteps) failures_ += __builtin_popcountll(failures);
  }

  [[gnu::always_inline]] void finish(bool may_have_failures = true) {
    constexpr std::uint64_t kEveryLane = ~std::uint64_t{} >> (64 - kStep);
    sorted_.is_complete = (settled_ & kEveryLane) == kEveryLane;
    for (int word = 0; !kCountsSteps && may_have_failures && word < kBlockWords; ++word) {
      failures_ += __builtin_popcountll(sorted_.failures.words[word]);
    }
    sorted_.failure_count = failures_;
  }

 private:
  static constexpr bool kCountsSteps = kLanes > 2;  // Baseline x86-64 has no POPCNT.
  Sorted& sorted_;
  std::uint64_t settled_ = ~std::uint64_t{};
  int failures_ = 0;
};

// The same as lanes_by_step, for a test that returns a SortedVector.
template <int kVectorLanes = kLanes, int kStep = kStepLanes, typename Test, typename... Cursors>
[[gnu::always_inline]] inline Sorted sort_by_step(int words, Test test, Cursors&... cursors) {
  Sorted sorted;
  Sorting<kStep> sorting(sorted, words);
  const auto sort = [&](long step) __attribute__((always_inline)) {
    StepMasks<decltype(test(0).passes), kVectorLanes, kStep> passes, failures;
#pragma GCC unroll 16
    for (int i = 0; i < kStep; i += kVectorLanes) {
      const auto found = test(i);
      passes.add(i, found.passes);
      failures.add(i, found.failures);
    }
    sorting.store(step, passes.collected(), failures.collected());
  };
  for_each_step<kStep>(words, sort, cursors...);
  sorting.finish();
  return sorted;
}

// The same, for a test that finds only passes.
template <int kVectorLanes = kLanes, typename Test, typename... Cursors>
[[gnu::always_inline]] inline Sorted passes_by_step(int words, Test test, Cursors&... cursors) {
  Sorted sorted;
  Sorting<kStepLanes> sorting(sorted, words);
  const auto gather = [&](long step) __attribute__((always_inline)) {
    sorting.store(step, test_step<kVectorLanes, kStepLanes>(test), 0);
  };
  for_each_step(words, gather, cursors...);
  sorting.finish(false);
  return sorted;
}

// Gathers the masks that test(lane) returns for each vector.
template <typename Test>
[[gnu::always_inline]] inline LaneSet lanes_where(int words, Test test) {
  struct {
    void advance(int lanes) { step += lanes; }
    int step = 0;
  } cursor;
  return lanes_by_step(words, [&](int offset) { return test(cursor.step + offset); }, cursor);
}

// An address past the end is harmless.
inline void prefetch_at(const void* address, std::ptrdiff_t bytes_ahead) {
  const auto ahead = reinterpret_cast<std::uintptr_t>(address) + bytes_ahead;
  __builtin_prefetch(reinterpret_cast<const void*>(ahead));
}

// Prefetches two blocks ahead. The hardware's prefetcher falls behind when the operands of a block
// are read one after the other.
inline void prefetch_ahead(const void* address, int bytes_per_lane) {
  prefetch_at(address, 2 * kBlockLanes * bytes_per_lane);
}

}  // namespace
}  // namespace ulpcheck
