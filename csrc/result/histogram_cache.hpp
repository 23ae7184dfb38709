// Keeps the KeyCounters of a histogram, with which an element costs one increment. The bins of a
// key are worked out only when its counter is emptied.
#pragma once

#include <cstdint>
#include <memory>

#include "result/error_histogram.hpp"

namespace ulpcheck {

class HistogramCache {
 public:
  HistogramCache(const Precision& precision, ErrorHistogram& histogram);

  KeyCounters& counters() { return *counters_; }
  void count_misses(const HistogramPlaces& places);  // Call this after each block.
  void flush();                                      // Moves the counts into the histogram.

 private:
  void empty(int counter);

  const Precision& precision_;
  ErrorHistogram& histogram_;
  std::unique_ptr<KeyCounters> counters_;
  int blocks_ = 0;  // Since the last flush.
};

}  // namespace ulpcheck
