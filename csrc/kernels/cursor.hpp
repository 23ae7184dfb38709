// Follows the codes of one side through a block, a step at a time, wherever its rows lie.
#pragma once

#include "kernels/blocks.hpp"

namespace ulpcheck {
namespace {

template <int kBytes>
constexpr StepMoves kEndToEnd = [] {
  StepMoves moves{};
  for (std::ptrdiff_t& move : moves.bytes) move = kStepLanes * kBytes;
  return moves;
}();

// Offsets count codes from the start of the step. Loops are unrolled, so each is a constant. To add
// a move from a table is as quick as to add a constant, but to look up an address is not.
template <int kBytes>
class Cursor {
 public:
  explicit Cursor(const Side& side)
      : step_(reinterpret_cast<std::uintptr_t>(side.codes)),
        ahead_(side.ahead),
        moves_(side.moves ? side.moves : kEndToEnd<kBytes>.bytes) {}

  [[gnu::always_inline]] const std::byte* at(int offset) const {
    const int within = offset % (kBytes == 1 ? 64 : kStepLanes);
    return reinterpret_cast<const std::byte*>(after(offset - within)) + within * kBytes;
  }

  // The same for `kCount` codes. It prefetches ahead once for each cache line that they begin.
  template <int kCount>
  [[gnu::always_inline]] const std::byte* fetch(int offset) const {
    const std::byte* codes = at(offset);
    for (int line = 0; offset * kBytes % 64 == 0 && line < kCount * kBytes; line += 64) {
      prefetch_at(codes + line, ahead_);
    }
    return codes;
  }

  // By whole steps, or always by half a step, as suits the narrowest vectors.
  [[gnu::always_inline]] void advance(int codes) {
    if (codes >= kStepLanes) {
      step_ = after(codes);
      moves_ += codes / kStepLanes;
    } else {
      step_ += is_halfway_ ? *moves_++ - codes * kBytes : codes * kBytes;
      is_halfway_ = !is_halfway_;
    }
  }

 private:
  [[gnu::always_inline]] std::uintptr_t after(int codes) const {
    std::uintptr_t start = step_;
#pragma GCC unroll 2
    for (int step = 0; step < codes / kStepLanes; ++step) start += moves_[step];
    return start;
  }

  std::uintptr_t step_;  // No pointer, as it may leave the tensor, or follow bounds that are null.
  std::ptrdiff_t ahead_;
  const std::ptrdiff_t* moves_;
  bool is_halfway_ = false;
};

}  // namespace
}  // namespace ulpcheck
