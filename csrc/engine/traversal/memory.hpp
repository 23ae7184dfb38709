// Helpers for loops that move elements without reading their values.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/kernels.hpp"

namespace ulpcheck {

// Where the kernels find one operand of consecutive blocks: block n at codes + n * step. From
// there they prefetch ahead + n * ahead_step bytes further on.
struct Course {
  const std::byte* codes = nullptr;
  std::int64_t step = 0, ahead = 0, ahead_step = 0;
  std::int64_t blocks = INT64_MAX;        // For how many that holds.
  bool follows_walk = false;              // Whether to prefetch a later block of the walk instead.
  bool is_copied = false;                 // Whether each block must first be gathered at `codes`.
  const std::ptrdiff_t* moves = nullptr;  // As in Side.
};

// Makes the side begin so many words further into its block.
inline void skip_words(Side& side, int words, int code_bytes) {
  if (!side.moves) side.codes += words * kWordLanes * code_bytes;
  for (int step = 0; side.moves && step < words * kWordLanes / kStepLanes; ++step)
    side.codes += *side.moves++;
}

// Calls visit<bytes>(), so that its loop is compiled for each size of element.
template <typename Visit>
void for_element_size(int bytes, Visit visit) {
  if (bytes == 1) return visit.template operator()<1>();
  if (bytes == 2) return visit.template operator()<2>();
  if (bytes == 4) return visit.template operator()<4>();
  if (bytes == 8) return visit.template operator()<8>();
  return visit.template operator()<16>();
}

// The bytes from `from` to start + offset, which may lie in another allocation or in none.
inline std::ptrdiff_t distance(const std::byte* from, const std::byte* start, std::int64_t offset) {
  return reinterpret_cast<std::uintptr_t>(start) + offset - reinterpret_cast<std::uintptr_t>(from);
}

// Prefetches the line at start + offset. An address outside the tensor is harmless.
inline void prefetch(const std::byte* start, std::int64_t offset) {
  __builtin_prefetch(
      reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(start) + offset));
}

}  // namespace ulpcheck
