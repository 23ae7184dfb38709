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

// How far the noisy runs of one output stray from its exact run. Its memory is that of two outputs.
class Spread {
 public:
  explicit Spread(const Dims& shape);

  std::size_t size() const { return size_; }
  void add(const Kernels& kernels, const double* noisy, const double* exact);

  // The RMS error of each element. It is infinite where a noisy run alone was not finite.
  void write_deviations(double* deviations) const;

  // Rule::correlations: for the whole tensor, and then for each of its Groups.
  std::vector<double> correlations() const;

 private:
  std::size_t size_;
  int runs_ = 0;
  std::vector<double> squares_, last_;  // As in NoisyRun.
  GroupSums products_;                  // Of the latest run.
  std::vector<double> excess_;          // Summed over the runs. In the order of correlations().
};

}  // namespace ulpcheck
