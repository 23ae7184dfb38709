// The data that passes between the host and the CUDA kernel. Both compile this file.
#pragma once

#include <cstdint>

#include "model/peaks.hpp"
#include "result/rank.hpp"

namespace ulpcheck::cuda {

constexpr int kWarpThreads = 32;
constexpr int kBlockThreads = 256;
constexpr int kBlockWarps = kBlockThreads / kWarpThreads;
constexpr int kBlocksPerProcessor = 2;  // More would leave too few registers for a step's loads.
constexpr int kMaxBlocks = 1024;

// These keep a Launch within the 4 KiB that a kernel's arguments may take.
constexpr int kMaxOperands = 8;
constexpr int kMaxAxes = 8;
constexpr int kMaxSingleRules = 8;

constexpr int kActual = 0, kExpected = 1;
constexpr int kIndexTrack = kMaxOperands;

// What one load reads of the elements that a thread takes in a step.
enum class Load {
  kElement,
  kPack,
  kRepeated,  // The one value of a whole pack, where axis 0 is broadcast.
  kAcross,    // One lane of all the packs of a tile, where axis 1 is the contiguous one.
};

// Of kNumbers and kNonzeros, which count references for the zero probe, only zero or not matters.
enum Count {
  kMismatches,
  kNanMismatches,
  kInfMismatches,
  kFlushedMismatches,
  kCapMismatches,
  kChecked,
  kNumbers,
  kNonzeros,
  kCounts
};

// Accumulated atomically by all thread blocks. It must be zeroed before the launch.
struct Totals {
  unsigned long long counts[kCounts];
  unsigned long long zero_mismatches;
  unsigned long long maxima[4];  // A Maxima. Non-negative doubles order as their bits do.
  unsigned finished_blocks;
  unsigned listed_blocks;  // How many blocks have written their Extremes.
  unsigned needs_host;     // For an invalid bound, or two values that the kernel cannot subtract.
};

// A Mismatch, as the kernel records it.
struct Miss {
  Rank rank;
  double values[2];  // Indexed by kActual and kExpected.
  std::uint64_t codes[2];
  double error, allowed, ulp_error;
};

constexpr std::int64_t kNoIndex = ~0ull >> 1;  // Marks a Miss that is not in use.

// The errors and mismatches that a report shows, among some of the elements.
struct Extremes {
  Peaks peaks;
  Miss first;
  Miss first_beyond_cap;
  Miss worst[kWorstKept];  // The worst first.
};

// What the last block to finish writes to the host's memory.
struct Result {
  Totals totals;
  Extremes extremes;  // Only if Launch::lists_extremes.
};

// Divides a number below 2^63 by a multiplication and a shift. A GPU has no integer division.
struct Divisor {
  std::uint64_t value, reciprocal;
  int shift;
};

// The order of the tiles that cover the first two axes. A few along axis 1 make a column, the
// columns along axis 0 make a band, and the bands cover axis 1.
struct Tiling {
  Divisor column_tiles, band_columns, bands;
};

// The kernel's argument. Operands and single rules are numbered as in the Plan.
struct Launch {
  std::int64_t elements;
  std::uint64_t whole_steps, steps;  // See Step.
  Tiling tiling;
  Divisor extents[kMaxAxes];                         // The fastest axis first.
  std::int64_t origins[kMaxOperands + 1];            // Addresses, and the first flat index.
  std::int64_t strides[kMaxOperands + 1][kMaxAxes];  // In bytes, and in flat indices.

  Precision precision;
  AppliedRule applied_rules[kMaxSingleRules];
  std::uint64_t periods[kMaxSingleRules];  // Rule::wrap of each single rule.

  Maxima maxima_so_far;
  bool identical_bytes_pass;
  bool probes_zero_output;
  bool lists_extremes;  // False if only the counts are wanted.
  std::int64_t zero_budget;

  Totals* totals;
  Extremes* listed;  // Room for one from each block.
  Result* result;
};
static_assert(sizeof(Launch) <= 4096);

}  // namespace ulpcheck::cuda
