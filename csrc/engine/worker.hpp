// One thread's buffers and Tally. Sends each block up the ladder of fast paths, and what they leave
// to the exact judge.
#pragma once

#include <cstdint>

#include "engine/block_reader.hpp"
#include "engine/evaluator.hpp"
#include "engine/fast_paths/ladder.hpp"
#include "engine/plan.hpp"
#include "engine/recorder.hpp"

namespace ulpcheck {

class Worker {
 public:
  Worker(const Plan& plan, const Kernels& kernels);

  // Returns false once a request for the verdict alone has its answer.
  bool check_blocks(std::int64_t begin, std::int64_t end);

  void finish();  // Completes the tally, after the last chunk.
  Tally& tally() { return tally_; }

 private:
  struct Progress {
    std::int64_t blocks = 0;
    bool is_whole = false;  // Whether those are all of a run.
  };

  Progress check_run(std::int64_t begin, std::int64_t end);
  std::int64_t pass_clear_pages(const BlockReader::Run& run);
  std::int64_t settle_blocks(const BlockReader::Run& run);
  void check_block(std::int64_t number);
  void settle_and_judge();
  bool leave_to_judge(int doubts);
  bool passes_dot_product();
  void judge_backlog();
  void judge();
  bool has_its_verdict() const;
  bool is_probing_zero_output() const;
  void probe_zero_output();

  const Plan& plan_;
  const Kernels& kernels_;
  Tally tally_;
  BlockReader reader_;
  Evaluator evaluator_;
  Recorder recorder_;
  Ladder ladder_;
  std::uint64_t chunks_ = 0;
  Backoff clear_pages_, identical_blocks_, settled_blocks_;
};

}  // namespace ulpcheck
