// Ways to pause a fast path, so that it costs little on data where it keeps failing.
#pragma once

#include <algorithm>

namespace ulpcheck {

class Backoff {
 public:
  // Whether attempt() was called and returned true. Each miss in a row doubles the calls skipped.
  template <typename Attempt>
  bool succeeds(Attempt attempt) {
    return !skips() && record(attempt());
  }

  // Notes the outcome of an attempt, and returns it.
  bool record(bool succeeded) {
    to_skip_ = succeeded ? 0 : next_pause_;
    next_pause_ = succeeded ? 0 : std::min(2 * next_pause_ + 1, kLongestPause);
    return succeeded;
  }

  // Whether the next call is one to skip. So many calls then count as made.
  bool skips(int calls = 1) {
    if (to_skip_ <= 0) return false;
    to_skip_ -= calls;
    return true;
  }

 private:
  // The attempts then have a prime period, so they do not all fall on the start of a chunk or row.
  static constexpr int kLongestPause = 126;
  int to_skip_ = 0;
  int next_pause_ = 0;
};

// For a shortcut whose miss costs several times what its hit saves. It is taken only now and then,
// unless four in five attempts succeed.
class Wager {
 public:
  template <typename Attempt>
  bool succeeds(Attempt attempt) {
    if (credit_++ < 0) return false;
    const bool succeeded = attempt();
    credit_ = std::min(credit_ + (succeeded ? kGain : -kLoss), kMostCredit);
    return succeeded;
  }

 private:
  static constexpr int kGain = 16, kLoss = 64, kMostCredit = 4 * kLoss;
  int credit_ = kMostCredit;
};

}  // namespace ulpcheck
