#include "engine/traversal/walk.hpp"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <numeric>
#include <tuple>

namespace ulpcheck {
namespace {

// The sort key of an axis. A broadcast axis has no memory order to follow, so it sorts last.
std::int64_t reach(std::int64_t stride) {
  return stride == 0 ? std::numeric_limits<std::int64_t>::max() : std::abs(stride);
}

}  // namespace

Walk::Walk(const Dims& shape, const std::vector<const Dims*>& tracks, int lead, int second) {
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    Dims strides(tracks.size());
    for (std::size_t track = 0; track < tracks.size(); ++track)
      strides[track] = (*tracks[track])[axis];
    axes_.push_back({shape[axis], std::move(strides)});
  }
  if (axes_.empty() || std::ranges::count(shape, 0) > 0) {
    block_count_ = axes_.empty() ? 1 : 0;
    axes_ = {{1, Dims(tracks.size())}};
  }
  order_axes(lead, second);
  merge_axes();
  choose_row_axis(second);
  size_blocks();
  order_blocks(second);
  list_row_offsets();
}

void Walk::order_axes(int lead, int second) {
  if (axes_.size() == 1) return;
  std::ranges::stable_sort(axes_, {}, [&](const Axis& axis) {
    return reach(axis.strides[lead] != 0 ? axis.strides[lead] : axis.strides[second]);
  });
}

// Coalesces adjacent axes that are contiguous with each other on every track.
void Walk::merge_axes() {
  for (std::size_t outer = 1; outer < axes_.size();) {
    Axis& inner = axes_[outer - 1];
    const auto goes_on = [&](std::int64_t inner_stride, std::int64_t outer_stride) {
      return inner_stride * inner.extent == outer_stride;
    };
    if (std::ranges::equal(inner.strides, axes_[outer].strides, goes_on)) {
      inner.extent *= axes_[outer].extent;
      axes_.erase(axes_.begin() + outer);
    } else {
      ++outer;
    }
  }
}

// Makes the fastest axis of `second` the one that rows step along.
void Walk::choose_row_axis(int second) {
  const auto fastest = std::ranges::min_element(
      axes_, {}, [&](const Axis& axis) { return reach(axis.strides[second]); });
  if (fastest == axes_.begin() || axes_[0].strides[second] == 0) return;
  std::rotate(axes_.begin() + 1, fastest, fastest + 1);
}

// Rows take whole axes while they fit, and then part of one more. So the rows of a block at the
// edge are the first rows of a full one.
void Walk::size_blocks() {
  axes_[0].step = std::min<std::int64_t>(axes_[0].extent, kBlockLanes);
  std::int64_t room = kBlockLanes / axes_[0].step;
  for (auto axis = axes_.begin() + 1; axis != axes_.end(); ++axis) {
    axis->step = std::min(axis->extent, room);
    if (axis == axes_.begin() + 1 && axis->extent > room) {
      // Whole words can be read in place, which is worth a somewhat smaller block.
      const std::int64_t unit = kWordLanes / std::gcd(axes_[0].step, std::int64_t{kWordLanes});
      if (unit <= room) room = axis->step = room / unit * unit;
    }
    room /= axis->step;
  }
  for (Axis& axis : axes_) {
    axis.steps = (axis.extent - 1) / axis.step + 1;
    block_count_ *= axis.steps;
  }
}

void Walk::order_blocks(int second) {
  order_.resize(axes_.size());
  std::iota(order_.begin(), order_.end(), 0);
  const auto repeats = [&](const Axis& axis) { return axis.strides[second] == 0; };
  const bool is_broadcast = std::ranges::any_of(axes_, repeats);
  std::ranges::sort(order_, {}, [&](int number) {
    const Axis& axis = axes_[number];
    return std::tuple(axis.steps == 1, is_broadcast ? 0 : reach(axis.strides[second]), number);
  });
  const Axis& moving = axes_[moving_axis()];
  block_strides_ = moving.strides;
  for (std::int64_t& stride : block_strides_) stride *= moving.steps > 1 ? moving.step : 0;
}

bool Walk::can_join_lines(int but_track) const {
  const Axis& columns = axes_[0];
  if (axes_.size() == 1 || columns.steps == 1 || columns.extent % kBlockLanes != 0) return false;
  for (int track = 0; track < std::ssize(columns.strides); ++track) {
    const bool goes_on = axes_[1].strides[track] == columns.strides[track] * columns.extent;
    if (!goes_on && track != but_track) return false;
  }
  return true;
}

void Walk::join_lines() {
  joins_lines_ = true;
  std::iota(order_.begin(), order_.end(), 0);
  block_strides_ = axes_[0].strides;
  for (std::int64_t& stride : block_strides_) stride *= kBlockLanes;
}

void Walk::list_row_offsets() {
  row_offsets_.assign(axes_[0].strides.size(), Dims{0});
  for (std::size_t track = 0; track < row_offsets_.size(); ++track) {
    Dims& offsets = row_offsets_[track];
    for (auto axis = axes_.begin() + 1; axis != axes_.end(); ++axis) {
      const std::int64_t inner_rows = std::ssize(offsets);
      for (std::int64_t row = inner_rows; row < inner_rows * axis->step; ++row) {
        offsets.push_back(offsets[row - inner_rows] + axis->strides[track]);
      }
    }
  }
}

void Walk::seek(std::int64_t number, Block& block) const {
  const std::size_t tracks = row_offsets_.size();
  block.origins.assign(tracks, 0);
  block.number = number;
  block.rows = 1;
  for (const int position : order_) {
    const Axis& axis = axes_[position];
    const std::int64_t start = number % axis.steps * axis.step;
    number /= axis.steps;
    if (position == moving_axis()) block.left = axis.extent - start;
    if (position == 1 && joins_lines_) block.lines_after = axis.extent - start - 1;
    const int span = static_cast<int>(std::min(axis.step, axis.extent - start));
    if (position == 0) {
      block.columns = span;
    } else {
      block.rows *= span;
    }
    for (std::size_t track = 0; track < tracks; ++track) {
      block.origins[track] += start * axis.strides[track];
    }
  }
}

void Walk::list_offsets(const Block& block, int track, std::span<const int> lanes,
                        std::int64_t* offsets) const {
  const std::int64_t origin = block.origins[track], stride = column_stride(track);
  if (block.rows == 1) {
    for (const int lane : lanes) *offsets++ = origin + lane * stride;
  } else {
    for (const int lane : lanes) *offsets++ = offset(block, track, lane);
  }
}

}  // namespace ulpcheck
