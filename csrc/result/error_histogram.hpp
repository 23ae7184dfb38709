// Where the errors lie and how large they are, in a size that does not grow with the tensor.
#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "kernels/kernels.hpp"
#include "model/tensor.hpp"

namespace ulpcheck {

// The level of a number that is not negative is the top 16 bits of its double: 16 to an octave.
struct ErrorHistogram {
  static constexpr int kUlpBins = HistogramPlaces::kUlpBins;  // Two levels to a bin.

  // Size bins, for both references and errors, are half an octave wide. The first holds only zero;
  // the second and the last also hold everything out of range.
  static constexpr int kSizeBins = HistogramPlaces::kSizeBins;
  static constexpr int kLeastExponent =
      HistogramPlaces::kLeastExponent;  // Where bin 0 would begin.

  // The elements whose references fall in one bin.
  struct Column {
    std::vector<std::int64_t> counts;  // By error, passes first. Empty until there is an element.
    double least_allowed = INFINITY, most_allowed = 0;  // Cut to 21 bits of significand.
  };

  ErrorHistogram(const Dims& shape, const Dims& steps);

  void add(const HistogramPlaces::Bins& bins, std::int64_t count, double least_allowed,
           double most_allowed);

  // Adds these lanes, which must be finite, to the counts by their bins.
  void count(const HistogramPlaces& places, const double* allowed, const LaneSet& lanes);

  // Adds to the map a row of lanes, whose flat indices begin at `index` and are `stride` apart.
  void map(std::span<const HistogramPlaces::Levels> row, std::int64_t index, std::int64_t stride);
  void merge(const ErrorHistogram& other);

  // Each cell of the map spans `steps` elements along each axis.
  Dims shape, steps, cells;

  // For each cell, 1 + the highest level of the error, and of error / allowed; 0 if nothing was
  // checked. A non-finite mismatch has the level of NaN. Only mismatches have a share above 1.
  std::vector<std::uint16_t> errors, shares;

  std::vector<std::int64_t> ulp_counts;  // Of finite pairs by bin, passes first.
  std::vector<Column> by_size;

 private:
  void move_to(std::int64_t index);

  // A cache: the flat indices in [begin_, end_) lie in cell_, and their row ends at row_end_.
  std::int64_t begin_ = 0, end_ = 0, row_end_ = 0, cell_ = 0;
};

}  // namespace ulpcheck
