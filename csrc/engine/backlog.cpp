#include "engine/backlog.hpp"

#include <cstring>
#include <utility>

#include "kernels/lane_set.hpp"

namespace ulpcheck {

Backlog::Backlog(const Plan& plan) : plan_(plan), operands_{Plan::kActual, Plan::kExpected} {
  operands_.insert(operands_.end(), plan.bounds.begin(), plan.bounds.end());
  columns_.reset(new Column[operands_.size()]);  // Not zeroed.
}

void Backlog::add(const Block& block, std::span<const std::unique_ptr<OperandBuffer>> buffers,
                  std::span<const int> lanes) {
  for (std::size_t column = 0; column < operands_.size(); ++column) {
    const OperandBuffer& buffer = *buffers[operands_[column]];
    for_element_size(buffer.element_bytes(), [&]<int kBytes>() {
      const std::byte* codes = buffer.codes();
      std::byte* out = columns_[column].codes + size_ * kBytes;
      for (const int lane : lanes) {
        std::memcpy(out, codes + lane * kBytes, kBytes);
        out += kBytes;
      }
    });
  }
  plan_.walk.list_offsets(block, plan_.index_track(), lanes, indices_ + size_);
  if (plan_.request.marks) {
    plan_.walk.list_offsets(block, plan_.marks_track(), lanes, mark_offsets_ + size_);
  }
  size_ += static_cast<int>(lanes.size());
}

int Backlog::hand_over(std::span<const std::unique_ptr<OperandBuffer>> buffers) {
  for (std::size_t column = 0; column < operands_.size(); ++column) {
    OperandBuffer& buffer = *buffers[operands_[column]];
    const int bytes = buffer.element_bytes(), padding = words_for(size_) * kWordLanes - size_;
    std::memset(columns_[column].codes + size_ * bytes, 0, padding * bytes);
    buffer.load_codes(columns_[column].codes, size_);
  }
  return std::exchange(size_, 0);
}

}  // namespace ulpcheck
