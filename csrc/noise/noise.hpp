// The loops of derive.function, which runs a reference several times with noise for its roundings.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "kernels/kernels.hpp"
#include "result/group_sums.hpp"

namespace ulpcheck {

// Adds the noise in place. `scales` is null, or has one factor of Noise::absolute for each value.
void perturb(const Kernels& kernels, const Noise& noise, std::span<double> values,
             const double* scales, int threads);

// How far the noisy runs of one output stray from its exact run.
class Spread {
 public:
  // It borrows two arrays of zeros, each with room for the output and a word more. The first gets
  // the sum of each element's squared errors, or infinity where a noisy run alone was not finite.
  Spread(const Dims& shape, std::span<double> squares, std::span<double> scratch);

  std::size_t size() const { return size_; }
  void add(const Kernels& kernels, const double* noisy, const double* exact);

  // Rule::correlations: for the whole tensor, and then for each of its Groups.
  std::vector<double> correlations() const;

 private:
  std::size_t size_;
  int runs_ = 0;
  std::span<double> squares_, last_;  // As in NoisyRun.
  GroupSums products_;                // Of the latest run.
  std::vector<double> excess_;        // Summed over the runs. In the order of correlations().
};

}  // namespace ulpcheck
