// Exponential backoff for a fast path, so that it costs little on data where it keeps failing.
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
  static constexpr int kLongestPause = 127;
  int to_skip_ = 0;
  int next_pause_ = 0;
};

}  // namespace ulpcheck
