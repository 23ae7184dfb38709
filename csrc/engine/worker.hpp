// One thread's buffers and Tally. Sends each block through the fast paths, then the exact judge.
#pragma once

#include <cstdint>

#include "engine/block_reader.hpp"
#include "engine/evaluator.hpp"
#include "engine/fast_paths/backoff.hpp"
#include "engine/plan.hpp"
#include "engine/recorder.hpp"

namespace ulpcheck {

class Worker {
 public:
  Worker(const Plan& plan, const Kernels& kernels);

  // Returns false once a request for the verdict alone has its answer.
  bool check_blocks(std::int64_t begin, std::int64_t end);

  Tally& tally() { return tally_; }

 private:
  std::int64_t pass_dense_run(std::int64_t begin, std::int64_t end);
  bool codes_pass(const std::byte* actual, const std::byte* expected, int lines) const;
  bool values_pass(const std::byte* actual, const std::byte* expected, const double* bounds);
  void check_block(std::int64_t number);
  bool settle_block();
  void judge_block();
  bool is_probing_zero_output() const;
  void probe_zero_output();

  const Plan& plan_;
  const Kernels& kernels_;
  Tally tally_;
  BlockReader reader_;
  Evaluator evaluator_;
  Recorder recorder_;
  Backoff by_pages_, in_float32_;
  bool failures_are_dense_ = false;  // The last block had failures, so look for sure failures.
};

}  // namespace ulpcheck
