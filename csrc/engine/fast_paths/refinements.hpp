// Chooses the refinements of the screen that the data needs, by trying them on a block now and
// then. They change only how many lanes are left to the judge, and each costs a few instructions.
#pragma once

#include <algorithm>

#include "kernels/lane_set.hpp"

namespace ulpcheck {

class Refinements {
 public:
  // Calls screen(refinements), with some of those that are `possible`. The `cheap` ones among them
  // keep the quickest loops.
  template <typename Run>
  Sorted apply(unsigned possible, unsigned cheap, const Kernels& kernels, Run screen) {
    if (--blocks_left_ < 0) [[unlikely]] {
      choose(possible, [&](unsigned tried) {
        const Sorted sorted = screen(tried);
        return kernels.count(sorted.passes | sorted.failures);
      });
    }
    Sorted sorted = screen(chosen_ & possible);
    if (!sorted.is_complete && --misses_left_ < 0) [[unlikely]]
      add_one_of(cheap, possible, screen);
    return sorted;
  }

  // For a loop that takes the place of apply(), as it has for so many blocks. Those bring the next
  // choice nearer, unless none could be cheaper.
  unsigned as_before(unsigned possible, int blocks) {
    if (chosen_ & possible) blocks_left_ = std::max(blocks_left_ - blocks, 0);
    return chosen_ & possible;
  }

  unsigned chosen(unsigned possible) const { return chosen_ & possible; }
  void choose_again() { blocks_left_ = 0; }

 private:
  // Some help only together, so it starts from all, and drops each that it can do without.
  template <typename CountSettled>
  [[gnu::noinline]] void choose(unsigned possible, CountSettled count_settled) {
    blocks_left_ = pause_ = std::min(4 * pause_, kLongestPause);
    const int without_any = count_settled(0);
    const int enough = without_any == kBlockLanes ? 0 : count_settled(possible) - kFewLanes;
    chosen_ = without_any >= enough ? 0 : possible;
    for (unsigned one = 1; one <= chosen_; one *= 2) {
      if (chosen_ & one && chosen_ != one && count_settled(chosen_ - one) >= enough) chosen_ -= one;
    }
    misses_left_ = kMisses;
    if (--choices_left_ < 0) kept_ = 0;
    chosen_ |= kept_;
  }

  // One block cannot show that a lane is left in every few, which is enough to spoil the shortcuts
  // for whole blocks. So a cheap refinement that mends such a block is kept for a while.
  template <typename Run>
  [[gnu::noinline]] void add_one_of(unsigned cheap, unsigned possible, Run screen) {
    misses_left_ = kMisses;
    for (unsigned one = 1; one <= cheap; one *= 2) {
      if (cheap & possible & ~chosen_ & one && screen((chosen_ | one) & possible).is_complete) {
        chosen_ |= one, kept_ |= one;
        choices_left_ = kChoicesKept;
        return;
      }
    }
  }

  static constexpr int kFewLanes = 2, kLongestPause = 256, kMisses = 16, kChoicesKept = 8;
  unsigned chosen_ = ~0u, kept_ = 0;
  int pause_ = 2, blocks_left_ = 2, misses_left_ = kMisses, choices_left_ = 0;
};

}  // namespace ulpcheck
