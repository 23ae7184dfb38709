// Picks out lanes by their values, and counts them.
#pragma once

#include "kernels/blocks.hpp"

namespace ulpcheck {
namespace {

// A kernel, because baseline x86-64 has no POPCNT instruction.
int count(const LaneSet& set) {
  int lanes = 0;
  for (const std::uint64_t word : set.words) lanes += __builtin_popcountll(word);
  return lanes;
}

int remove(const LaneSet& __restrict lanes, LaneSet& __restrict from) {
  Bits left{};
  for (int word = 0; word < kBlockWords; word += kLanes) {
    const Bits bits = load_as<Bits>(from.words + word) & ~load_as<Bits>(lanes.words + word);
    __builtin_memcpy(from.words + word, &bits, sizeof bits);
    left |= bits;
  }
  return is_zero(left) ? 0 : count(from);
}

Counts remove_sorted(Sorted& __restrict sorted, LaneSet& __restrict from) {
  for (int word = 0; word < kBlockWords; word += kLanes) {
    const Bits open = load_as<Bits>(from.words + word);
    const Bits failures = open & load_as<Bits>(sorted.failures.words + word);
    __builtin_memcpy(sorted.failures.words + word, &failures, sizeof failures);
    const Bits left = open & ~failures;
    __builtin_memcpy(from.words + word, &left, sizeof left);
  }
  return {remove(sorted.passes, from), count(sorted.failures)};
}

// Writes two entries at a time whether the word has them or not, since a branch for each lane would
// be mispredicted.
int list_lanes(const LaneSet& set, int* lanes) {
  std::uint64_t filled = 0;
  for (int word = 0; word < kBlockWords; word += kLanes) {
    filled |= lane_bits(load_as<Bits>(set.words + word) != 0) << word;
  }
  int listed = 0;
  for (; filled != 0; filled &= filled - 1) {
    const int word = __builtin_ctzll(filled);
    std::uint64_t bits = set.words[word];
    const int end = listed + __builtin_popcountll(bits);
    do {
      for (int i = 0; i < 2; ++i, bits &= bits - 1) {
        lanes[listed++] = word * kWordLanes + __builtin_ctzll(bits | kSignBit);
      }
    } while (listed < end);
    listed = end;
  }
  return listed;
}

LaneSet nonzero_bytes(const std::byte* bytes, int words) {
  LaneSet set{};
  for (int word = 0; word < words; ++word) {
    prefetch_ahead(bytes + word * kWordLanes, 1);
    set.words[word] = simd::nonzero_bytes(bytes + word * kWordLanes);
  }
  return set;
}

LaneSet in_range(const double* values, double low, double high, int words) {
  return lanes_where(words, [=](int lane) {
    if (lane % 8 == 0) prefetch_ahead(values + lane, sizeof(double));
    const Doubles value = load(values + lane);
    return (value >= low) & (value <= high);
  });
}

}  // namespace
}  // namespace ulpcheck
