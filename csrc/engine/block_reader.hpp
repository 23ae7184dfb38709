// Reads one block of every operand, and presents it as pairs of numbers.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "engine/backlog.hpp"
#include "engine/plan.hpp"
#include "engine/traversal/operand_buffer.hpp"
#include "kernels/lane_set.hpp"

namespace ulpcheck {

class BlockReader {
 public:
  BlockReader(const Plan& plan, const Kernels& kernels);

  // Moves to a block, and finds which of its lanes are to be checked.
  void select(std::int64_t block_number);

  // After select(): fetches the codes of both sides, and decodes the bounds.
  void load();

  // Narrows the lanes that are to be checked.
  void select_only(const LaneSet& lanes, int count) { selected_ = lanes, selected_count_ = count; }

  // After load(): copies the selected lanes to the backlog.
  const Backlog& defer();
  int deferred() const { return backlog_ ? backlog_->size() : 0; }

  // In place of select() and load(): takes the backlog as a block. False if it is empty.
  bool load_backlog();
  const Backlog* backlog() const { return holds_backlog_ ? backlog_.get() : nullptr; }

  // After load(): decodes both sides to doubles.
  void decode();

  // Puts zeros in place of the tensor under test, until the next load().
  void zero_the_actual();

  // Blocks of one shape, and of whole words, that follow each other along the walk's moving axis.
  struct Run {
    std::int64_t first_block = 0, blocks = 0;
    int lanes = 0;
    bool is_dense = false;  // Whether they lie end to end on both sides.
    Course sides[2] = {};
    bool is_masked = false;
    const double* bounds = nullptr;  // Those of a single rule, in a dense run.

    // From this block on, the later block to prefetch lies in the walk's next line.
    std::int64_t turn = INT64_MAX, to_later[2][2] = {};  // By side, before the turn and from it.
  };
  // At most `most` blocks, or none. If there are some, it also sets lowest_index().
  Run run_from(std::int64_t block_number, std::int64_t most);

  // In place of select() and load(), for a block of a run. It sets only codes(), bounds() and
  // words().
  void point_at(const Run& run, std::int64_t block) {
    const bool has_turned = block >= run.turn;
    buffers_[Plan::kActual]->follow(run.sides[0], run_start_, block, run.to_later[0][has_turned],
                                    codes_.actual);
    buffers_[Plan::kExpected]->follow(run.sides[1], run_start_, block, run.to_later[1][has_turned],
                                      codes_.expected);
    if (run.bounds) buffers_[plan_.rule.bounds]->load_values(run.bounds + block * kBlockLanes);
    words_ = run.lanes / kWordLanes;
  }

  // Before point_at(): whether a block has any lane to check. In a masked run it sets selected().
  bool select_in(const Run& run, std::int64_t block) {
    return !run.is_masked || select_under_masks(run, block);
  }

  // How many lanes are to be checked in the first blocks of a run, which select_in() has seen.
  std::int64_t count_selected(const Run& run, std::int64_t blocks) const {
    return run.is_masked ? selected_before_.at(blocks) : blocks * run.lanes;
  }

  void prefetch_both(std::ptrdiff_t ahead) { codes_.actual.ahead = codes_.expected.ahead = ahead; }

  // Where two loops read the block of a run in turn, each prefetches one side, so that memory is
  // never idle. Call these before the first and before the second.
  void prefetch_actual_alone() { expected_ahead_ = std::exchange(codes_.expected.ahead, 0); }
  void prefetch_expected_alone() {
    const std::ptrdiff_t block_bytes = words_ * kWordLanes * expected().element_bytes();
    const bool is_short = expected_ahead_ > 0 && expected_ahead_ < block_bytes;
    codes_.actual.ahead = 0;
    codes_.expected.ahead = is_short ? block_bytes : expected_ahead_;
  }

  const Block& block() const { return block_; }
  int words() const { return words_; }
  int words_of_codes() const { return plan_.complex() ? 2 * words_ : words_; }
  const LaneSet& selected() const { return selected_; }
  int selected_count() const { return selected_count_; }
  bool all_in(const LaneSet& lanes) const { return !any(selected_ & ~lanes); }

  // The flat index in the whole tensor.
  std::int64_t index(int lane) const {
    return plan_.first_index + (holds_backlog_
                                    ? backlog_->index(lane)
                                    : plan_.walk.offset(block_, plan_.index_track(), lane));
  }
  std::int64_t lowest_index() const { return plan_.first_index + lowest_index_; }
  std::int64_t lowest_index_in(const LaneSet& lanes) const;

  const OperandBuffer& buffer(int operand) const { return *buffers_[operand]; }
  const OperandBuffer& actual() const { return buffer(Plan::kActual); }
  const OperandBuffer& expected() const { return buffer(Plan::kExpected); }

  // The lanes whose code, or that of either part, exceeds `code` without its sign.
  LaneSet actual_above(std::int64_t code) const { return above(codes_.actual, actual(), code); }
  LaneSet expected_above(std::int64_t code) const {
    return above(codes_.expected, expected(), code);
  }

  // Bytewise equality of the block, or of each lane. The two sides must have one type.
  bool identical() const;
  LaneSet identical_lanes() const;
  bool is_actual_all_zero_bits() const { return actual().is_all_zero_bits(codes_.actual, words_); }
  bool is_expected_all_zero_bits() const {
    return expected().is_all_zero_bits(codes_.expected, words_);
  }

  // Both sides as they are stored, with FastPaths::encodings.
  const Codes& codes() const { return codes_; }
  const double* bounds(const RuleNode& node) const {
    return node.bounds < 0 ? nullptr : buffer(node.bounds).real();
  }

  // The accessors from here on need decode() first.
  std::optional<Codes> decoded_codes() const;  // Nothing for integers too large for doubles.
  bool is_ordinary() const { return actual().ordinary() && expected().ordinary(); }
  LaneSet nonzero_references() const { return nonzero_values(expected()); }
  const Pairs& real() const { return real_; }

  // For complex numbers. The moduli stand as real pairs, with |e| on both sides and |a - e| as
  // their difference. They mean something only in the lanes where all four parts are finite.
  const Pairs& imaginary() const { return imaginary_; }
  const Pairs& moduli() const { return moduli_; }
  const LaneSet& all_parts_finite() const { return all_parts_finite_; }

  NonFinite find_non_finite() const;

  // The real pairs, with their distance modulo `period` as the difference.
  Pairs wrapped(Integer period);

 private:
  bool select_under_masks(const Run& run, std::int64_t block);
  std::int64_t to_later(int side) const;
  bool is_dense(int operand) const;
  LaneSet above(Side side, const OperandBuffer& buffer, std::int64_t code) const;
  LaneSet nonzero_lanes(OperandBuffer& mask) const;
  LaneSet nonzero_values(const OperandBuffer& buffer) const;
  void subtract_exactly();
  void subtract_tails();
  Integer integer_difference(int lane) const;

  const Plan& plan_;
  const Kernels& kernels_;
  std::vector<std::unique_ptr<OperandBuffer>> buffers_;

  std::unique_ptr<Backlog> backlog_;  // Made when first needed.
  bool holds_backlog_ = false;

  Block block_, run_start_;
  Block later_block_;     // The one to prefetch, where blocks do not simply follow in memory.
  int blocks_ahead_ = 0;  // Zero where they do.
  std::int64_t lowest_index_ = 0;
  std::ptrdiff_t expected_ahead_ = 0;
  Codes codes_;
  int words_ = 0;
  LaneSet selected_{}, filled_{};  // The second has all the lanes of the block.
  int selected_count_ = 0, filled_count_ = 0;
  std::vector<std::int64_t> selected_before_;  // The lanes before each block of a masked run.
  bool decoded_ = false;
  Pairs real_{}, imaginary_{}, moduli_{};
  LaneSet all_parts_finite_{};

  alignas(64) double difference_[kBlockLanes];
  alignas(64) double outward_[kBlockLanes];
  alignas(64) double expected_modulus_[kBlockLanes];
  alignas(64) double difference_modulus_[kBlockLanes];
  alignas(64) double wrapped_[kBlockLanes];
  alignas(64) double wrapped_outward_[kBlockLanes];
};

}  // namespace ulpcheck
