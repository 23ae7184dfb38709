#include "engine/compare.hpp"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "engine/invalid_entries.hpp"
#include "engine/worker.hpp"
#include "model/errors.hpp"
#include "platform/cpu_allowance.hpp"
#include "platform/fp_mode.hpp"
#include "platform/parallel.hpp"

namespace ulpcheck {
namespace {

constexpr std::int64_t kChunkBlocks = 128;

// Starting a thread costs about as much as checking a chunk or two.
constexpr std::int64_t kMinChunksPerThread = 4;

// Each thread has its own buffers and panels, so these bound the memory used.
constexpr int kMaxThreads = 64, kMaxPanels = 16;

int most_threads(const Plan& plan) {
  if (!plan.row_rules.empty()) return 1;  // Their sums are rounded in the order of the walk.
  int panels = 0;
  for (int track = 0; track < plan.index_track(); ++track) {
    panels += Panel::suits(plan.walk, track, plan.operands[track].tensor.element_bytes());
  }
  return panels > 0 ? std::max(kMaxPanels / panels, 1) : kMaxThreads;
}

int worker_count(const Plan& plan, std::int64_t chunks, int threads) {
  const auto useful = std::min<std::int64_t>(chunks / kMinChunksPerThread, most_threads(plan));
  if (useful <= 1) return 1;
  return std::min(static_cast<int>(useful), threads > 0 ? threads : cpu_allowance());
}

struct ChunkSums {
  Moments moments;
  RawSums raw;
};

Tally conclude(const Plan& plan, const std::vector<std::unique_ptr<Worker>>& workers,
               const std::vector<ChunkSums>& sums_by_chunk) {
  for (const auto& worker : workers) worker->finish();
  Tally tally = std::move(workers[0]->tally());
  for (std::size_t i = 1; i < workers.size(); ++i) tally.merge(workers[i]->tally());
  for (const ChunkSums& sums : sums_by_chunk) {
    tally.moments.merge(sums.moments);
    tally.raw_sums.merge(sums.raw);
  }
  // After an early stop, the invalid entry found may not be the first. So it only fails the
  // verdict, and a full run is left to name it.
  if (tally.invalid && plan.request.goal != Goal::kVerdict) {
    throw InvalidValue(describe(plan, *tally.invalid));
  }
  tally.locate(plan.shape);
  return tally;
}

}  // namespace

Tally compare(const Request& request, const Resources& resources) {
  const Plan plan = in_default_fp_mode([&] { return Plan(request); });
  const std::int64_t blocks = plan.walk.block_count();
  const std::int64_t chunks = (blocks + kChunkBlocks - 1) / kChunkBlocks;

  std::vector<std::unique_ptr<Worker>> workers(worker_count(plan, chunks, resources.threads));
  for (auto& worker : workers) worker = std::make_unique<Worker>(plan, resources.kernels);

  // Merged in chunk order, so that rounding does not depend on the number of threads.
  std::vector<ChunkSums> sums(plan.needs_moments ? chunks : 0);

  const auto check_chunk = [&](int number, std::int64_t chunk) {
    // The mode is set for each chunk, because `poll` runs the host's code in between.
    return in_default_fp_mode([&] {
      Worker& worker = *workers[number];
      const std::int64_t begin = chunk * kChunkBlocks;
      const bool goes_on = worker.check_blocks(begin, std::min(blocks, begin + kChunkBlocks));
      if (Tally& tally = worker.tally(); plan.needs_moments) {
        sums[chunk] = {std::exchange(tally.moments, {}), std::exchange(tally.raw_sums, {})};
      }
      return goes_on;
    });
  };
  for_each_chunk(chunks, static_cast<int>(workers.size()), check_chunk, resources.poll);
  return in_default_fp_mode([&] { return conclude(plan, workers, sums); });
}

}  // namespace ulpcheck
