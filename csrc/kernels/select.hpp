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
