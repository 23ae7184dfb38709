// One thread's buffers and findings, and the way of a block through the stages.
#pragma once

#include <cstdint>

#include "core/backoff.hpp"
#include "core/block_reader.hpp"
#include "core/evaluator.hpp"
#include "core/plan.hpp"
#include "core/recorder.hpp"

namespace ulpcheck {

class Worker {
 public:
  Worker(const Plan& plan, const Kernels& kernels);

  // Returns false once a request for the verdict alone has its answer.
  bool check_blocks(std::int64_t begin, std::int64_t end);

  Summary& summary() { return summary_; }

 private:
  std::int64_t skim_run(std::int64_t begin, std::int64_t end);
  bool codes_pass(const std::byte* actual, const std::byte* expected, int lines) const;
  bool values_pass(const std::byte* actual, const std::byte* expected, const double* bounds);
  void check_block(std::int64_t number);
  bool settle_block();
  void judge_block();
  bool is_testing_strength() const;
  void test_strength();
  bool covers_selection(const LaneSet& lanes) const;

  const Plan& plan_;
  const Kernels& kernels_;
  Summary summary_;
  BlockReader reader_;
  Evaluator evaluator_;
  Recorder recorder_;
  Backoff by_pages_, in_float32_;
  bool failures_are_dense_ = false;  // In the last block.
};

}  // namespace ulpcheck
