#include "result/histogram_cache.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace ulpcheck {
namespace {

constexpr int kErrorBits = KeyCounter::kErrorBits;

double with_leading_bits(std::uint64_t bits, int count) {
  return std::bit_cast<double>(bits << (63 - count));
}

int size_bin(double x) {
  constexpr int kFirst = 2 * (1023 + ErrorHistogram::kLeastExponent);
  const auto half_octaves = static_cast<int>(std::bit_cast<std::uint64_t>(x) >> 51);
  return x == 0 ? 0 : std::clamp(half_octaves - kFirst, 1, ErrorHistogram::kSizeBins - 1);
}

}  // namespace

HistogramCache::HistogramCache(const Precision& precision, ErrorHistogram& histogram)
    : precision_(precision), histogram_(histogram), counters_(KeyCounter::kCounters) {}

void HistogramCache::count_misses(const HistogramPlaces& places) {
  for (const auto& [key, number] : std::span(places.missed, places.misses)) {
    KeyCounter& counter = counters_[number];
    if (key >> 32 != counter.least >> 32 || counter.count == 0) {
      empty(counter);
      counter.least = key;
    }
    const std::uint64_t most = std::max(counter.least + counter.span, key);
    counter.least = std::min(counter.least, key);
    counter.span = static_cast<std::uint32_t>(most - counter.least);
    ++counter.count;
  }
  if (++blocks_ == INT32_MAX / kBlockLanes) flush();  // Before a count can overflow.
}

void HistogramCache::empty(KeyCounter& counter) {
  const auto [least, span, count] = std::exchange(counter, {});
  const std::uint64_t bins = least >> 32, allowed = least & UINT32_MAX;
  if (count == 0 || bins == KeyCounter::kSkipped) return;
  const double size = with_leading_bits(bins >> (kErrorBits + 1), 12);
  const double error = with_leading_bits(bins & ((1 << kErrorBits) - 1), kErrorBits);
  const double binade = with_leading_bits(bins >> (kErrorBits + 2), 11);
  const double ulps = error / std::max(binade * precision_.epsilon, precision_.min_ulp);
  const int failed = bins >> kErrorBits & 1;
  const auto ulp_bin = static_cast<int>(std::bit_cast<std::uint64_t>(ulps) >> (63 - kErrorBits));
  histogram_.add(
      {.ulps = static_cast<std::uint16_t>(ulp_bin + failed * ErrorHistogram::kUlpBins),
       .error = static_cast<std::uint16_t>(size_bin(error) + failed * ErrorHistogram::kSizeBins),
       .size = static_cast<std::uint16_t>(size_bin(size)),
       .unused = 0},
      count, with_leading_bits(allowed, 31), with_leading_bits(allowed + span, 31));
}

void HistogramCache::flush() {
  for (KeyCounter& counter : counters_) {
    if (counter.count > 0) empty(counter);
  }
  blocks_ = 0;
}

}  // namespace ulpcheck
