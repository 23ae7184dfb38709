#include "engine/block_reader.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "kernels/prefetch_distance.hpp"

namespace ulpcheck {
namespace {

bool has_large_integers(const OperandBuffer& buffer) {
  return !buffer.ordinary() && buffer.tensor().format->bits == 64;
}

Integer integer_at(const OperandBuffer& buffer, int lane) {
  return read_integer(*buffer.tensor().format, buffer.code(lane));
}

int usual_ahead(const Plan& plan, const Tensor& tensor) {
  if (tensor.element_bytes() < 8) return prefetch_distance.narrower;
  const bool has_third = !plan.bounds.empty() || !plan.masks.empty();
  return has_third ? prefetch_distance.float64_of_three : prefetch_distance.float64;
}

template <int kBytes>
void equal_codes(const std::byte* x, const std::byte* y, int count, std::byte* equal) {
  for (int lane = 0; lane < count; ++lane) {
    equal[lane] = std::byte{std::memcmp(x + lane * kBytes, y + lane * kBytes, kBytes) == 0};
  }
}

}  // namespace

BlockReader::BlockReader(const Plan& plan, const Kernels& kernels)
    : plan_(plan), kernels_(kernels), codes_(plan.fast_paths.encodings) {
  buffers_.reserve(plan.operands.size());
  for (int track = 0; track < plan.index_track(); ++track) {
    buffers_.push_back(
        std::make_unique<OperandBuffer>(plan.operands[track].tensor, plan.walk, track, kernels));
  }
  constexpr std::int64_t kLongRun = 8 * kBlockLanes, kBytesAhead = 8192;
  const Walk& walk = plan.walk;
  const bool is_one_stream =
      walk.joins_lines() || (walk.moving_axis() == 0 && walk.axes()[0].extent >= kLongRun);
  if (walk.block_count() > 4 && !is_one_stream) {
    const std::int64_t lanes = walk.axes()[0].step * std::ssize(walk.row_offsets(0));
    const std::int64_t block_bytes = lanes * plan.operands[plan.lead()].tensor.element_bytes();
    blocks_ahead_ = static_cast<int>(std::clamp<std::int64_t>(kBytesAhead / block_bytes, 1, 4));
  }
}

void BlockReader::select(std::int64_t block_number) {
  plan_.walk.locate(block_number, block_);
  holds_backlog_ = false;
  lowest_index_ = block_.origins[plan_.index_track()];
  selected_count_ = block_.count();
  words_ = words_for(selected_count_);
  if (std::exchange(filled_count_, selected_count_) != selected_count_)
    filled_ = first_lanes(selected_count_);
  selected_ = filled_;

  for (const int operand : plan_.masks) {
    const Operand::Role role = plan_.operands[operand].role;
    const LaneSet nonzero = nonzero_lanes(*buffers_[operand]);
    selected_ = selected_ & (role == Operand::Role::kMask ? nonzero : ~nonzero);
    selected_count_ = kernels_.count(selected_);
  }
}

std::int64_t BlockReader::lowest_index_in(const LaneSet& lanes) const {
  std::int64_t lowest = INT64_MAX;
  int next_row = 0;  // Indices rise along a row, so only its first lane matters.
  for_each_lane(lanes, [&](int lane) {
    if (lane < next_row) return;
    lowest = std::min(lowest, index(lane));
    if (!holds_backlog_) next_row = (lane / block_.columns + 1) * block_.columns;
  });
  return lowest;
}

LaneSet BlockReader::above(Side side, const OperandBuffer& buffer, std::int64_t code) const {
  const int bytes = buffer.tensor().format->bytes;
  if (!buffer.tensor().complex) return kernels_.find_codes_above(side, bytes, code, words_);
  const int first_words = std::min(2 * words_, kBlockWords);
  const LaneSet low = kernels_.find_codes_above(side, bytes, code, first_words);
  skip_words(side, first_words, bytes);
  return ~whole_pairs(~low,
                      ~kernels_.find_codes_above(side, bytes, code, 2 * words_ - first_words));
}

LaneSet BlockReader::nonzero_lanes(OperandBuffer& mask) const {
  const Format& format = *mask.tensor().format;
  mask.load(block_);
  if (!is_float(format) && format.bytes == 1) return kernels_.nonzero_bytes(mask.codes(), words_);
  mask.decode();
  return nonzero_values(mask);
}

LaneSet BlockReader::nonzero_values(const OperandBuffer& buffer) const {
  const LaneSet zero = kernels_.in_range(buffer.real(), 0, 0, words_);
  if (!buffer.tensor().complex) return ~zero;
  return ~(zero & kernels_.in_range(buffer.imaginary(), 0, 0, words_));
}

// How far a side's block to prefetch lies from that of block_.
inline std::int64_t BlockReader::to_later(int side) const {
  if (blocks_ahead_ == 0) return usual_ahead(plan_, buffer(side).tensor());
  return later_block_.origins[side] - block_.origins[side];
}

void BlockReader::load() {
  decoded_ = false;
  if (blocks_ahead_ > 0) plan_.walk.locate(block_.number + blocks_ahead_, later_block_);
  const auto load_side = [&](int side, Side& codes) {
    OperandBuffer& buffer = *buffers_[side];
    if (blocks_ahead_ > 0) {
      buffer.follow(buffer.load_course(block_, to_later(side)), block_, 0, to_later(side), codes);
    } else {
      buffer.load(block_);
      codes.codes = buffer.codes(), codes.ahead = to_later(side), codes.moves = nullptr;
    }
  };
  load_side(Plan::kActual, codes_.actual);
  load_side(Plan::kExpected, codes_.expected);
  for (const int operand : plan_.bounds) {
    buffers_[operand]->load(block_);
    buffers_[operand]->decode();
  }
}

const Backlog& BlockReader::defer() {
  if (!backlog_) backlog_ = std::make_unique<Backlog>(plan_);
  int lanes[Backlog::kMostAtOnce + 1];
  backlog_->add(block_, buffers_, std::span(lanes, kernels_.list_lanes(selected_, lanes)));
  return *backlog_;
}

bool BlockReader::load_backlog() {
  if (deferred() == 0) return false;
  holds_backlog_ = true;
  decoded_ = false;
  selected_count_ = backlog_->hand_over(buffers_);
  selected_ = first_lanes(selected_count_);
  words_ = words_for(selected_count_);
  lowest_index_ = backlog_->index(0);
  for (int lane = 1; lane < selected_count_; ++lane) {
    lowest_index_ = std::min(lowest_index_, backlog_->index(lane));
  }
  for (const int operand : plan_.bounds) buffers_[operand]->decode();
  return true;
}

void BlockReader::zero_the_actual() {
  decoded_ = false;
  buffers_[Plan::kActual]->load_zeros();
}

bool BlockReader::is_dense(int operand) const {
  const Tensor& tensor = plan_.operands[operand].tensor;
  return plan_.walk.column_stride(operand) == tensor.element_bytes() && !tensor.byte_swapped;
}

BlockReader::Run BlockReader::run_from(std::int64_t block_number, std::int64_t most) {
  const Walk& walk = plan_.walk;
  walk.locate(block_number, block_);
  const std::int64_t length = walk.run_length(block_);
  Run run{block_number, std::min(length, most), block_.count()};
  run.is_dense = walk.moving_axis() == 0 && walk.axes()[0].step == kBlockLanes &&
                 is_dense(Plan::kActual) && is_dense(Plan::kExpected);
  if (run.blocks == 0 || run.lanes % kWordLanes != 0 || (length < 2 && !run.is_dense)) return {};
  if (const int bounds = plan_.rule.bounds; bounds >= 0) {
    const std::byte* start = plan_.operands[bounds].tensor.data + block_.origins[bounds];
    const bool aligned = reinterpret_cast<std::uintptr_t>(start) % alignof(double) == 0;
    if (!run.is_dense || !is_dense(bounds) || !aligned) return {};
    run.bounds = reinterpret_cast<const double*>(start);
  }
  run.is_masked = !plan_.masks.empty();
  if (run.is_masked) selected_before_.assign(1, 0);
  run_start_ = block_;
  lowest_index_ = block_.origins[plan_.index_track()];

  const std::int64_t step = walk.axes()[walk.moving_axis()].step;
  if (blocks_ahead_ > 0) {
    run.turn = std::max<std::int64_t>((block_.left + step - 1) / step - blocks_ahead_, 0);
    walk.locate(block_number + run.turn + blocks_ahead_, later_block_);
  }
  for (const int side : {Plan::kActual, Plan::kExpected}) {
    std::int64_t (&ahead)[2] = run.to_later[side];
    ahead[0] = blocks_ahead_ > 0 ? blocks_ahead_ * walk.block_stride(side) : to_later(side);
    if (blocks_ahead_ > 0) ahead[1] = to_later(side) - run.turn * walk.block_stride(side);
    Course& course = run.sides[side] = buffers_[side]->course_of_run(block_, ahead[run.turn == 0]);
    run.blocks = std::min(run.blocks, course.blocks);
    // In one long stream, any other prefetch would only disturb the hardware's.
    if (blocks_ahead_ == 0 && course.follows_walk)
      course.ahead = ahead[0], course.follows_walk = false;
  }
  return run;
}

bool BlockReader::select_under_masks(const Run& run, std::int64_t block) {
  select(run.first_block + block);
  if (block == std::ssize(selected_before_) - 1)
    selected_before_.push_back(selected_before_.back() + selected_count_);
  return selected_count_ > 0;
}

std::optional<Codes> BlockReader::decoded_codes() const {
  if (real_.difference) return std::nullopt;
  return Codes{{reinterpret_cast<const std::byte*>(real_.actual)},
               {reinterpret_cast<const std::byte*>(real_.expected)}};
}

void BlockReader::decode() {
  if (std::exchange(decoded_, true)) return;
  buffers_[Plan::kActual]->decode();
  buffers_[Plan::kExpected]->decode();
  real_ = {actual().real(), expected().real()};
  if (has_large_integers(actual()) || has_large_integers(expected())) subtract_exactly();
  if (plan_.tails >= 0) subtract_tails();
  if (!plan_.complex()) return;

  imaginary_ = {actual().imaginary(), expected().imaginary()};
  kernels_.moduli(real_, imaginary_, words_, expected_modulus_, difference_modulus_);
  moduli_ = {expected_modulus_, expected_modulus_, difference_modulus_, difference_modulus_};
  all_parts_finite_ = ~find_non_finite().lanes;
}

Integer BlockReader::integer_difference(int lane) const {
  return integer_at(actual(), lane) - integer_at(expected(), lane);
}

void BlockReader::subtract_exactly() {
  const bool float_actual = is_float(*plan_.actual().format);
  const bool float_expected = is_float(*plan_.expected().format);
  for (int lane = 0; lane < words_ * kWordLanes; ++lane) {
    if (float_actual || float_expected) {
      outward_[lane] = difference_[lane] =
          float_actual ? -subtract(integer_at(expected(), lane), real_.actual[lane])
                       : subtract(integer_at(actual(), lane), real_.expected[lane]);
    } else {
      const Integer difference = integer_difference(lane);
      difference_[lane] = round_to_nearest(difference);
      outward_[lane] = round_outward(difference);
    }
  }
  real_.difference = difference_;
  real_.outward = outward_;
}

void BlockReader::subtract_tails() {
  OperandBuffer& tails = *buffers_[plan_.tails];
  tails.load(block_);
  tails.decode();
  for (int lane = 0; lane < words_ * kWordLanes; ++lane) {
    difference_[lane] = (real_.actual[lane] - real_.expected[lane]) - tails.real()[lane];
  }
  real_.difference = real_.outward = difference_;
}

Pairs BlockReader::wrapped(Integer period) {
  if (!real_.difference) {
    kernels_.wrapped_distances(real_, round_to_nearest(period), words_, wrapped_);
    return {real_.actual, real_.expected, wrapped_, wrapped_};
  }
  for (int lane = 0; lane < words_ * kWordLanes; ++lane) {
    const Integer distance = wrapped_distance(integer_difference(lane), period);
    wrapped_[lane] = round_to_nearest(distance);
    wrapped_outward_[lane] = round_outward(distance);
  }
  return {real_.actual, real_.expected, wrapped_, wrapped_outward_};
}

NonFinite BlockReader::find_non_finite() const {
  const NonFinite in_real = kernels_.find_non_finite(real_, words_);
  if (!plan_.complex()) return in_real;
  const NonFinite in_imaginary = kernels_.find_non_finite(imaginary_, words_);
  return {in_real.lanes | in_imaginary.lanes, in_real.nan | in_imaginary.nan};
}

bool BlockReader::identical() const {
  const int lines = words_ * plan_.actual().element_bytes();
  return kernels_.equal_lines(codes_, plan_.actual().format->bytes, lines);
}

LaneSet BlockReader::identical_lanes() const {
  std::byte equal[kBlockLanes];
  for_element_size(actual().element_bytes(), [&]<int kBytes>() {
    equal_codes<kBytes>(actual().codes(), expected().codes(), words_ * kWordLanes, equal);
  });
  return kernels_.nonzero_bytes(equal, words_);
}

}  // namespace ulpcheck
