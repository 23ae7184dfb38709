// Collects the few doubtful lanes of many blocks into one block for the exact judge, so that a
// doubtful lane costs a lane and not a block.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "engine/plan.hpp"
#include "engine/traversal/operand_buffer.hpp"

namespace ulpcheck {

class Backlog {
 public:
  // A block with more doubtful lanes than this is judged where it is.
  static constexpr int kMostAtOnce = kBlockLanes / 4;

  explicit Backlog(const Plan& plan);

  // Copies the codes and the places of these lanes of a block.
  void add(const Block& block, std::span<const std::unique_ptr<OperandBuffer>> buffers,
           std::span<const int> lanes);
  bool is_full() const { return size_ > kBlockLanes - kMostAtOnce; }

  // Points the buffers at the lanes collected, and returns their number. The backlog is then empty,
  // but the accessors below describe those lanes until the next add().
  int hand_over(std::span<const std::unique_ptr<OperandBuffer>> buffers);
  int size() const { return size_; }
  std::int64_t index(int lane) const { return indices_[lane]; }  // Less Plan::first_index.
  std::int64_t mark_offset(int lane) const { return mark_offsets_[lane]; }

 private:
  struct alignas(64) Column {
    std::byte codes[2 * sizeof(double) * kBlockLanes];
  };

  const Plan& plan_;
  std::vector<int> operands_;  // Both sides and the bounds. The masks have been applied.
  std::unique_ptr<Column[]> columns_;
  int size_ = 0;
  std::int64_t indices_[kBlockLanes];
  std::int64_t mark_offsets_[kBlockLanes];
};

}  // namespace ulpcheck
