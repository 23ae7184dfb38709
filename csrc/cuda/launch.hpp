// The data that passes between the host and the CUDA kernel. Both compile this file.
#pragma once

#include <cstdint>

#include "model/peaks.hpp"
#include "result/rank.hpp"

namespace ulpcheck::cuda {

constexpr int kWarpThreads = 32;
constexpr int kBlockThreads = 256;
constexpr int kBlocksPerProcessor = 4;

// These keep a Launch within the 4 KiB that a kernel's arguments may take.
constexpr int kMaxOperands = 8;
constexpr int kMaxAxes = 8;
constexpr int kMaxSingleRules = 8;

constexpr int kActual = 0, kExpected = 1;
constexpr int kIndexTrack = kMaxOperands;

// Accumulated atomically by all thread blocks. It must be zeroed before the launch.
struct Totals {
  unsigned long long finished_blocks;
  unsigned long long checked;
  unsigned long long mismatches;
  unsigned long long nan_mismatches;
  unsigned long long inf_mismatches;
  unsigned long long flushed_mismatches;
  unsigned long long cap_mismatches;
  unsigned long long zero_mismatches;
  unsigned long long maxima[4];  // A Maxima. Non-negative doubles order as their bits do.
  unsigned listed_blocks;        // How many blocks have written their Extremes.
  unsigned has_nonzero;
  unsigned has_number;
  unsigned needs_host;  // For an invalid bound, or two values that the kernel cannot subtract.
};

// A Mismatch, as the kernel records it.
struct Miss {
  Rank rank;
  double values[2];  // Indexed by kActual and kExpected.
  std::uint64_t codes[2];
  double error, allowed, ulp_error;
};

constexpr std::int64_t kNoIndex = ~0ull >> 1;  // Marks a Miss that is not in use.

// The errors and mismatches that a report shows, among those that one block found.
struct Extremes {
  Peaks peaks;
  Miss first;
  Miss first_beyond_cap;
  Miss worst[kWorstKept];  // The worst first.
};

// The kernel's argument. Operands and single rules are numbered as in the Plan.
struct Launch {
  std::int64_t elements;
  std::int64_t extents[kMaxAxes];                    // The fastest axis first.
  std::int64_t origins[kMaxOperands + 1];            // Addresses, and the first flat index.
  std::int64_t strides[kMaxOperands + 1][kMaxAxes];  // In bytes, and in flat indices.

  Precision precision;
  AppliedRule applied_rules[kMaxSingleRules];
  std::uint64_t periods[kMaxSingleRules];  // Rule::wrap of each single rule.

  Maxima maxima_so_far;
  bool identical_bytes_pass;
  bool probes_zero_output;
  std::int64_t zero_budget;

  Totals* totals;
  Extremes* extremes;  // Room for one from each block. Null if only the counts are wanted.
};
static_assert(sizeof(Launch) <= 4096);

}  // namespace ulpcheck::cuda
