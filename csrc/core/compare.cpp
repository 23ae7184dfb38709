#include "core/compare.hpp"

#include <algorithm>
#include <memory>
#include <vector>

#include "core/block_reader.hpp"
#include "core/cpu_allowance.hpp"
#include "core/errors.hpp"
#include "core/evaluator.hpp"
#include "core/faults.hpp"
#include "core/fp_mode.hpp"
#include "core/lane_set.hpp"
#include "core/parallel.hpp"
#include "core/plan.hpp"
#include "core/recorder.hpp"

namespace ulpcheck {
namespace {

constexpr std::int64_t kChunkBlocks = 256;

// Starting a thread costs about as much as checking a chunk or two.
constexpr std::int64_t kMinChunksPerThread = 4;

// Each thread has its own buffers, so this bounds the memory used.
constexpr int kMaxThreads = 64;

// One thread's buffers and findings.
class Worker {
 public:
  Worker(const Plan& plan, const Kernels& kernels)
      : plan_(plan),
        kernels_(kernels),
        reader_(plan, kernels),
        evaluator_(plan, kernels, reader_),
        recorder_(plan, kernels, reader_, summary_) {
    summary_.figures = plan.figures_so_far;
    if (!plan.measures_tolerance_used) summary_.figures.tolerance_used = 1;
    evaluator_.set_figures(summary_.figures);
  }

  // Each stage is slower than the one before, and most blocks leave early.
  void check_block(std::int64_t number) {
    reader_.select(number);
    if (reader_.selected_count() == 0) return;
    summary_.checked += reader_.selected_count();
    const LaneSet& selected = reader_.selected();

    reader_.load();
    LaneSet doubtful_bounds{};
    if (!plan_.bounds.empty()) doubtful_bounds = find_doubtful_bounds(plan_, kernels_, reader_);
    const bool bounds_are_valid = !any(doubtful_bounds);
    if (plan_.identical_bytes_pass && bounds_are_valid && reader_.identical()) return;

    const auto cleared = [&] { return !any(selected & ~evaluator_.screen(plan_.rule)); };
    const bool screen_first = plan_.screened_encodings && bounds_are_valid && !plan_.dot_product;
    if (screen_first && cleared()) return;
    reader_.decode();
    record_faults(plan_, reader_, doubtful_bounds, summary_);
    if (plan_.dot_product) recorder_.record_sums(*plan_.dot_product);
    if (!screen_first && cleared()) return;

    recorder_.record_figures();
    const Verdicts& verdicts = evaluator_.judge(plan_.rule);
    recorder_.record_passes(verdicts);
    evaluator_.set_figures(summary_.figures);
    const LaneSet failed = selected & ~verdicts.passed;
    if (!any(failed)) return;

    recorder_.record_mismatches(failed, verdicts);
    if (!plan_.cap) return;
    const Verdicts& by_cap = evaluator_.judge(*plan_.cap);
    recorder_.record_beyond_cap(failed & ~by_cap.passed, by_cap);
  }

  const Summary& summary() const { return summary_; }

 private:
  const Plan& plan_;
  const Kernels& kernels_;
  Summary summary_;
  BlockReader reader_;
  Evaluator evaluator_;
  Recorder recorder_;
};

int worker_count(std::int64_t chunks, int threads) {
  const std::int64_t useful = std::min<std::int64_t>(chunks / kMinChunksPerThread, kMaxThreads);
  if (useful <= 1) return 1;
  return std::min(static_cast<int>(useful), threads > 0 ? threads : cpu_allowance());
}

Summary conclude(const Plan& plan, const std::vector<std::unique_ptr<Worker>>& workers) {
  Summary summary;
  for (const auto& worker : workers) summary.merge(worker->summary());
  if (summary.fault) throw InvalidValue(describe(plan, *summary.fault));
  summary.locate(plan.shape);
  return summary;
}

}  // namespace

Summary compare(const Request& request, const Resources& resources) {
  const Plan plan = in_default_fp_mode([&] { return Plan(request); });
  const std::int64_t blocks = plan.walk.block_count();
  const std::int64_t chunks = (blocks + kChunkBlocks - 1) / kChunkBlocks;

  std::vector<std::unique_ptr<Worker>> workers(worker_count(chunks, resources.threads));
  for (auto& worker : workers) worker = std::make_unique<Worker>(plan, resources.kernels);

  const auto check_chunk = [&](int worker, std::int64_t chunk) {
    // The mode is set for each chunk, because `poll` runs the host's code in between.
    in_default_fp_mode([&] {
      const std::int64_t end = std::min(blocks, (chunk + 1) * kChunkBlocks);
      for (std::int64_t block = chunk * kChunkBlocks; block < end; ++block) {
        workers[worker]->check_block(block);
      }
    });
  };
  for_each_chunk(chunks, static_cast<int>(workers.size()), check_chunk, resources.poll);
  return in_default_fp_mode([&] { return conclude(plan, workers); });
}

}  // namespace ulpcheck
