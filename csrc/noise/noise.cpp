#include "noise/noise.hpp"

#include <algorithm>
#include <numeric>

#include "platform/fp_mode.hpp"
#include "platform/parallel.hpp"

namespace ulpcheck {
namespace {

// Correlations need fewer samples than deviations do, and errors scaled by a settled estimate.
constexpr int kRunsBeforeScaling = 3;

// Kernels read whole words, so the last few values go through a copy.
struct Padded {
  Padded(const double* from, std::size_t count) { std::copy_n(from, from ? count : 0, values); }
  double values[kWordLanes] = {};
};

}  // namespace

void perturb(const Kernels& kernels, const Noise& noise, std::span<double> values,
             const double* scales, int threads) {
  constexpr std::size_t kChunk = 1 << 17;
  const std::size_t rest = values.size() % kWordLanes, whole = values.size() - rest;
  const auto perturb_chunk = [&](int, std::int64_t chunk) {
    const std::size_t at = chunk * kChunk;
    const auto words = static_cast<int>(std::min(kChunk, whole - at) / kWordLanes);
    in_default_fp_mode(
        [&] { kernels.perturb(noise, &values[at], scales ? scales + at : nullptr, words); });
    return true;
  };
  const auto chunks = static_cast<std::int64_t>((whole + kChunk - 1) / kChunk);
  for_each_chunk(chunks, static_cast<int>(std::clamp<std::int64_t>(chunks / 2, 1, threads)),
                 perturb_chunk, {});

  Padded last(values.data() + whole, rest), last_scales(scales ? scales + whole : nullptr, rest);
  in_default_fp_mode(
      [&] { kernels.perturb(noise, last.values, scales ? last_scales.values : nullptr, 1); });
  std::copy_n(last.values, rest, values.data() + whole);
}

Spread::Spread(const Dims& shape, std::span<double> squares, std::span<double> scratch)
    : size_(size_in_bytes(shape, 1).value()),
      squares_(squares),
      last_(scratch),
      products_(shape),
      excess_(1 + products_.cells.size()) {}

// For n errors of unit deviation, the mean product of two independent runs has the mean square
// 1 / n, plus the mean square of the correlations between different elements.
void Spread::add(const Kernels& kernels, const double* noisy, const double* exact) {
  const bool has_products = ++runs_ > kRunsBeforeScaling + 1;
  std::ranges::fill(products_.cells, GroupSums::Cell{});
  GroupSums::Cell total;
  const auto add_part = [&](std::size_t at, int count, const double* found, const double* right) {
    alignas(64) double products[kBlockLanes], weights[kBlockLanes];
    const int words = (count + kWordLanes - 1) / kWordLanes;
    kernels.add_run({found, right, &squares_[at], runs_ > kRunsBeforeScaling ? &last_[at] : nullptr,
                     static_cast<double>(runs_)},
                    words, products, weights);
    if (!has_products) return;
    const GroupSums::Cell part = products_.add(at, 1, count, products, weights);
    total.sum += part.sum, total.weight += part.weight;
  };
  const std::size_t rest = size_ % kWordLanes, whole = size_ - rest;
  for (std::size_t at = 0; at < whole; at += kBlockLanes) {
    add_part(at, static_cast<int>(std::min<std::size_t>(kBlockLanes, whole - at)), noisy + at,
             exact + at);
  }
  add_part(whole, static_cast<int>(rest), Padded(noisy + whole, rest).values,
           Padded(exact + whole, rest).values);
  if (!has_products) return;

  const auto excess_of = [](GroupSums::Cell cell) {
    return cell.weight > 0 ? (cell.sum * cell.sum / cell.weight - 1) / cell.weight : 0;
  };
  excess_[0] += excess_of(total);
  for (std::size_t group = 0; group < products_.cells.size(); ++group) {
    excess_[1 + group] += excess_of(products_.cells[group]);
  }
}

// A few runs often show too little correlation, so each group gets at least the mean of its kind.
std::vector<double> Spread::correlations() const {
  std::vector<double> found(excess_.size());
  std::ranges::transform(excess_, found.begin(), [&](double sum) {
    return std::clamp(sum / std::max(runs_ - kRunsBeforeScaling - 1, 1), 0.0, 1.0);
  });
  const Groups& groups = products_.groups;
  for (int kind = 0; kind < Groups::kKinds; ++kind) {
    const std::span of_kind(found.begin() + 1 + groups.begin(kind),
                            found.begin() + 1 + groups.begin(kind + 1));
    const double sum = std::accumulate(of_kind.begin(), of_kind.end(), 0.0);
    for (double& own : of_kind) own = std::max(own, sum / static_cast<double>(of_kind.size()));
  }
  return found;
}

}  // namespace ulpcheck
