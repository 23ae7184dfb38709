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

bool has_panel(const Plan& plan, int track) {
  return Panel::suits(plan.walk, track, plan.operands[track].tensor.element_bytes());
}

int count_panels(const Plan& plan) {
  int panels = 0;
  for (int track = 0; track < plan.index_track(); ++track) panels += has_panel(plan, track);
  return panels;
}

int most_threads(const Plan& plan) {
  if (!plan.row_rules.empty()) return 1;  // Their sums are rounded in the order of the walk.
  const int panels = count_panels(plan);
  return panels > 0 ? std::max(kMaxPanels / panels, 1) : kMaxThreads;
}

int worker_count(const Plan& plan, std::int64_t chunks, int threads) {
  const auto useful = std::min<std::int64_t>(chunks / kMinChunksPerThread, most_threads(plan));
  if (useful <= 1) return 1;
  return std::min(static_cast<int>(useful), threads > 0 ? threads : cpu_allowance());
}

// With a panel as wide as its lines, the lead is read as one stream, which is far faster than a
// block of each line. Sums would then be rounded in an order that depends on the threads.
void join_lines_if_they_fit(Plan& plan, int workers) {
  const int second = 1 - plan.lead();
  if (!has_panel(plan, second) || plan.operands[second].tensor.byte_swapped) return;
  const bool fits = plan.walk.axes()[0].steps * std::max(workers, 2) <= kMaxPanels;
  if (fits && !plan.needs_sums() && plan.walk.can_join_lines(second)) plan.walk.join_lines();
}

// A panel may span several chunks, and each thread that takes one of them fills all of it.
std::int64_t chunks_at_once(const Plan& plan, std::int64_t chunks, int workers) {
  constexpr std::int64_t kMost = 64;
  return count_panels(plan) > 0 ? std::clamp<std::int64_t>(chunks / (2 * workers), 1, kMost) : 1;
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
  Plan plan = in_default_fp_mode([&] { return Plan(request); });
  const std::int64_t blocks = plan.walk.block_count();
  const std::int64_t chunks = (blocks + kChunkBlocks - 1) / kChunkBlocks;

  const int threads = worker_count(plan, chunks, resources.threads);
  join_lines_if_they_fit(plan, threads);
  std::vector<std::unique_ptr<Worker>> workers(threads);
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
  for_each_chunk(chunks, threads, check_chunk, resources.poll,
                 chunks_at_once(plan, chunks, threads));
  return in_default_fp_mode([&] { return conclude(plan, workers, sums); });
}

}  // namespace ulpcheck
