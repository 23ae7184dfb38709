// Set operations on the lanes of a block.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "kernels/kernels.hpp"

namespace ulpcheck {

inline int words_for(int lanes) { return (lanes + kWordLanes - 1) / kWordLanes; }

inline LaneSet first_lanes(int count) {
  LaneSet set;
  std::ranges::fill(set.words, ~std::uint64_t{0});
  for (int word = count / kWordLanes; word < kBlockWords; ++word) {
    set.words[word] = (std::uint64_t{1} << std::max(count - word * kWordLanes, 0)) - 1;
  }
  return set;
}

inline LaneSet operator&(LaneSet x, const LaneSet& y) {
  for (int word = 0; word < kBlockWords; ++word) x.words[word] &= y.words[word];
  return x;
}

inline LaneSet operator|(LaneSet x, const LaneSet& y) {
  for (int word = 0; word < kBlockWords; ++word) x.words[word] |= y.words[word];
  return x;
}

inline LaneSet operator~(LaneSet x) {
  for (std::uint64_t& word : x.words) word = ~word;
  return x;
}

inline bool any(const LaneSet& set) {
  std::uint64_t bits = 0;
  for (const std::uint64_t word : set.words) bits |= word;
  return bits != 0;
}

inline bool contains(const LaneSet& set, int lane) {
  return set.words[lane / kWordLanes] >> lane % kWordLanes & 1;
}

inline void assign(LaneSet& set, int lane, bool is_in) {
  const std::uint64_t bit = std::uint64_t{1} << lane % kWordLanes;
  std::uint64_t& word = set.words[lane / kWordLanes];
  word = is_in ? word | bit : word & ~bit;
}

// Lane i of the result is set if lanes 2i and 2i + 1 are, in the two sets laid end to end.
inline LaneSet whole_pairs(const LaneSet& low, const LaneSet& high) {
  if (!any(~(low & high))) return low;
  const auto halved = [](std::uint64_t bits) {
    bits &= bits >> 1 & 0x5555555555555555;
    bits = (bits | bits >> 1) & 0x3333333333333333;
    bits = (bits | bits >> 2) & 0x0f0f0f0f0f0f0f0f;
    bits = (bits | bits >> 4) & 0x00ff00ff00ff00ff;
    bits = (bits | bits >> 8) & 0x0000ffff0000ffff;
    return static_cast<std::uint32_t>(bits | bits >> 16);
  };
  std::uint32_t halves[2 * kBlockWords];
  for (int word = 0; word < kBlockWords; ++word) {
    halves[word] = halved(low.words[word]);
    halves[kBlockWords + word] = halved(high.words[word]);
  }
  return std::bit_cast<LaneSet>(halves);
}

// The words of a set in which lanes 2i and 2i + 1 stand for lane i.
inline std::array<std::uint64_t, 2 * kBlockWords> each_twice(const LaneSet& set) {
  std::array<std::uint64_t, 2 * kBlockWords> words;
  for (int word = 0; word < 2 * kBlockWords; ++word) {
    std::uint64_t bits = static_cast<std::uint32_t>(set.words[word / 2] >> word % 2 * 32);
    bits = (bits | bits << 16) & 0x0000ffff0000ffff;
    bits = (bits | bits << 8) & 0x00ff00ff00ff00ff;
    bits = (bits | bits << 4) & 0x0f0f0f0f0f0f0f0f;
    bits = (bits | bits << 2) & 0x3333333333333333;
    words[word] = ((bits | bits << 1) & 0x5555555555555555) * 3;
  }
  return words;
}

// The lowest lane of a set that is not empty.
inline int first_of(const LaneSet& lanes) {
  int word = 0;
  while (lanes.words[word] == 0) ++word;
  return word * kWordLanes + std::countr_zero(lanes.words[word]);
}

// Removes the highest lane and returns it, or returns -1 if there is none.
inline int pop_last(LaneSet& set) {
  for (int word = kBlockWords; word-- > 0;) {
    if (set.words[word] == 0) continue;
    const int bit = kWordLanes - 1 - std::countl_zero(set.words[word]);
    set.words[word] ^= std::uint64_t{1} << bit;
    return word * kWordLanes + bit;
  }
  return -1;
}

template <typename Visit>
void for_each_lane(const LaneSet& set, Visit visit) {
  for (int word = 0; word < kBlockWords; ++word) {
    for (std::uint64_t bits = set.words[word]; bits != 0; bits &= bits - 1) {
      visit(word * kWordLanes + std::countr_zero(bits));
    }
  }
}

}  // namespace ulpcheck
