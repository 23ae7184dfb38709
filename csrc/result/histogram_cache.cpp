#include "result/histogram_cache.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace ulpcheck {
namespace {

constexpr int kErrorBits = KeyCounters::kErrorBits;
using Range = KeyCounters::Range;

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
    : precision_(precision), histogram_(histogram), counters_(std::make_unique<KeyCounters>()) {}

void HistogramCache::count_misses(const HistogramPlaces& places) {
  for (const auto& [key, counter] : std::span(places.missed, places.misses)) {
    Range& range = counters_->ranges[counter];
    if (key >> 32 != range.least >> 32) {
      empty(counter);
      range = {key, key + Range::kPastMost};
    }
    range = {std::min(range.least, key), std::max(range.end, key + Range::kPastMost)};
    ++counters_->counts[counter];
  }
  if (++blocks_ == INT32_MAX / kBlockLanes) flush();  // Before a count can overflow.
}

void HistogramCache::empty(int counter) {
  const auto [least, end] = std::exchange(counters_->ranges[counter], {});
  const std::uint32_t count = std::exchange(counters_->counts[counter], 0);
  const std::uint64_t bins = least >> 32, most = end - Range::kPastMost;
  if (count == 0 || bins == KeyCounters::kSkipped) return;
  const double size = with_leading_bits(bins >> 17, 12), binade = with_leading_bits(bins >> 18, 11);
  const double error = with_leading_bits(bins & 0xffff, kErrorBits);
  const double ulps = error / std::max(binade * precision_.epsilon, precision_.min_ulp);
  const int failed = bins >> 16 & 1;
  const auto ulp_bin = static_cast<int>(std::bit_cast<std::uint64_t>(ulps) >> (63 - kErrorBits));
  histogram_.add(
      {.ulps = static_cast<std::uint16_t>(ulp_bin + failed * ErrorHistogram::kUlpBins),
       .error = static_cast<std::uint16_t>(size_bin(error) + failed * ErrorHistogram::kSizeBins),
       .size = static_cast<std::uint16_t>(size_bin(size)),
       .unused = 0},
      count, with_leading_bits(least & UINT32_MAX, 31), with_leading_bits(most & UINT32_MAX, 31));
}

void HistogramCache::flush() {
  for (int counter = 0; counter < KeyCounters::kCount; ++counter) {
    if (counters_->counts[counter] > 0) empty(counter);
  }
  blocks_ = 0;
}

}  // namespace ulpcheck
