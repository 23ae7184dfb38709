#include "engine/traversal/walk.hpp"

#include <algorithm>
#include <cstdlib>
#include <limits>

namespace ulpcheck {
namespace {

// The width of a tile. Two cache lines of 8-byte elements are enough, and leave room for more rows.
std::int64_t tile_columns(std::int64_t stride) { return std::abs(stride) >= 8 ? 16 : 32; }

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
  size_blocks(arrange_tiles(lead, second));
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

// Makes the fastest axis of `second` the one that rows step along. Returns the most columns that
// leave room for those rows.
std::int64_t Walk::arrange_tiles(int lead, int second) {
  const auto fastest = std::ranges::min_element(
      axes_, {}, [&](const Axis& axis) { return reach(axis.strides[second]); });
  if (fastest == axes_.begin() || axes_[0].strides[second] == 0) return kBlockLanes;
  std::rotate(axes_.begin() + 1, fastest, fastest + 1);
  return std::max(tile_columns(axes_[0].strides[lead]), kBlockLanes / axes_[1].extent);
}

// Rows take whole axes while they fit, and then part of one more. So the rows of a block at the
// edge are the first rows of a full one.
void Walk::size_blocks(std::int64_t max_columns) {
  axes_[0].step = std::min(axes_[0].extent, max_columns);
  std::int64_t room = kBlockLanes / axes_[0].step;
  for (auto axis = axes_.begin() + 1; axis != axes_.end(); ++axis) {
    axis->step = std::min(axis->extent, room);
    room /= axis->step;
  }
  for (Axis& axis : axes_) {
    axis.steps = (axis.extent - 1) / axis.step + 1;
    block_count_ *= axis.steps;
  }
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

void Walk::locate(std::int64_t number, Block& block) const {
  const std::size_t tracks = row_offsets_.size();
  block.origins.resize(tracks);
  block.rows = 1;
  for (const Axis& axis : axes_) {
    const bool first = &axis == &axes_.front(), last = &axis == &axes_.back();
    const std::int64_t start = (last ? number : number % axis.steps) * axis.step;
    if (!last) number /= axis.steps;
    const int span = static_cast<int>(std::min(axis.step, axis.extent - start));
    if (first) {
      block.columns = span;
    } else {
      block.rows *= span;
    }
    for (std::size_t track = 0; track < tracks; ++track) {
      block.origins[track] = (first ? 0 : block.origins[track]) + start * axis.strides[track];
    }
  }
}

}  // namespace ulpcheck
