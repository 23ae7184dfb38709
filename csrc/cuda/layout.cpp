#include "cuda/layout.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <span>

namespace ulpcheck::cuda {
namespace {

constexpr int kWidestLoad = 16;    // Bytes.
constexpr int kStepBytes = 128;    // Roughly the bytes of loads that a thread keeps in flight.
constexpr int kMostElements = 32;  // Of a thread in a step, which keeps a bit for each.
constexpr int kColumnTiles = 4;    // So that a block reads long runs of both sides.

std::uint64_t divided_up(std::uint64_t x, std::uint64_t y) { return (x + y - 1) / y; }

Divisor divisor_of(std::uint64_t value) {
  __extension__ using Wide = unsigned __int128;
  const int shift = std::bit_width(value - 1);
  return {value, static_cast<std::uint64_t>((Wide{1} << (63 + shift)) / value) + 1, shift};
}

// Fills in the extents, origins and strides. Returns the number of axes, or 0 if above kMaxAxes.
int merge_axes(const Plan& plan, const std::vector<View>& views, Launch& launch) {
  const Dims index_strides = c_order_strides(plan.shape, 1);
  std::vector<const Dims*> tracks;
  for (const View& view : views) tracks.push_back(&view.strides);
  tracks.push_back(&index_strides);
  const Walk walk(plan.region.shape, tracks, plan.lead(), 1 - plan.lead());
  const std::vector<Walk::Axis>& axes = walk.axes();
  if (std::ssize(axes) > kMaxAxes) return 0;

  launch.elements = 1;
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    launch.extents[axis] = divisor_of(axes[axis].extent);
    launch.elements *= axes[axis].extent;
  }
  for (std::size_t track = 0; track < tracks.size(); ++track) {
    const bool is_index = track == views.size();
    const std::size_t row = is_index ? kIndexTrack : track;
    launch.origins[row] =
        (is_index ? 0 : views[track].address) + plan.offset_of_region(*tracks[track]);
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
      launch.strides[row][axis] = axes[axis].strides[track];
    }
  }
  return static_cast<int>(axes.size());
}

class Chooser {
 public:
  Chooser(const Plan& plan, const Launch& launch, int axes) : launch_(launch), axes_(axes) {
    for (const Operand& operand : plan.operands) bytes_.push_back(operand.tensor.format->bytes);
  }

  Layout choose() const {
    int widest = bytes_[kActual];
    for (int operand = 0; operand < std::ssize(bytes_); ++operand) {
      if (launch_.strides[operand][0] != 0) widest = std::max(widest, bytes_[operand]);
    }
    const int lanes = kWidestLoad / widest;
    const bool has_room_for_tiles = axes_ > 1 && extent(0) >= 16 && extent(1) >= 8;
    if (has_room_for_tiles && (is_transposed(kActual) || is_transposed(kExpected))) {
      return with_loads({axes_, std::min(lanes, 8), std::min(lanes, 4), lanes < 8 ? 8 : 4, {}});
    }
    // A pack of one lane still lets the threads of a warp read neighbouring elements.
    const bool has_packs = is_vector(kActual, 0, lanes) || is_vector(kExpected, 0, lanes);
    Layout layout = with_loads({axes_, has_packs ? lanes : 1, 1, 0, {}});
    layout.step_packs =
        std::clamp(kStepBytes / register_bytes(layout), 1, kMostElements / layout.pack_lanes);
    // Tiles save finding the coordinates of each element.
    if (!has_packs && has_room_for_tiles && extent(0) >= 2 * kWarpThreads &&
        extent(1) >= 2 * layout.step_packs) {
      layout.tile_columns = kWarpThreads;
    }
    return with_loads(layout);
  }

 private:
  std::int64_t extent(int axis) const { return launch_.extents[axis].value; }

  bool is_transposed(int side) const {
    const std::int64_t* strides = launch_.strides[side];
    return strides[1] != 0 && std::abs(strides[1]) < std::abs(strides[0]);
  }

  // Whether one aligned load reads each run of `count` elements along the axis.
  bool is_vector(int operand, int axis, int count) const {
    const int bytes = bytes_[operand];
    const std::int64_t* strides = launch_.strides[operand];
    std::int64_t offsets = launch_.origins[operand];
    for (int other = 0; other < axes_; ++other) offsets |= other == axis ? 0 : strides[other];
    return strides[axis] == bytes && offsets % (bytes * count) == 0 &&
           bytes * count <= kWidestLoad && (axes_ == 1 || extent(axis) % count == 0);
  }

  Load load_of(const Layout& layout, int operand) const {
    if (launch_.strides[operand][0] == 0) return Load::kRepeated;
    if (is_vector(operand, 0, layout.pack_lanes)) return Load::kPack;
    const bool is_across = layout.tile_columns && is_vector(operand, 1, layout.step_packs) &&
                           std::has_single_bit<unsigned>(layout.step_packs);
    return is_across ? Load::kAcross : Load::kElement;
  }

  // What the loads of a step take, of which each needs at least one register.
  int register_bytes(const Layout& layout) const {
    int total = 0;
    for (int operand = 0; operand < std::ssize(bytes_); ++operand) {
      const Load load = layout.loads[operand];
      const int lanes = load == Load::kRepeated ? 1 : layout.pack_lanes;
      const int together = load == Load::kPack     ? lanes
                           : load == Load::kAcross ? layout.step_packs
                                                   : 1;
      total += lanes * layout.step_packs / together * std::max(4, together * bytes_[operand]);
    }
    return total;
  }

  Layout with_loads(Layout layout) const {
    layout.loads.clear();
    for (int operand = 0; operand < std::ssize(bytes_); ++operand) {
      layout.loads.push_back(load_of(layout, operand));
    }
    return layout;
  }

  const Launch& launch_;
  int axes_;
  std::vector<int> bytes_;
};

void count_steps(const Layout& layout, Launch& launch) {
  if (!layout.tile_columns) {
    const int step_elements = kWarpThreads * layout.pack_lanes * layout.step_packs;
    launch.whole_steps = launch.elements / step_elements;
    launch.steps = launch.whole_steps + divided_up(launch.elements % step_elements, kWarpThreads);
    return;
  }
  const std::uint64_t width = launch.extents[0].value, height = launch.extents[1].value;
  const std::uint64_t columns = divided_up(width, layout.tile_columns * layout.pack_lanes);
  const std::uint64_t rows =
      divided_up(height, kWarpThreads / layout.tile_columns * layout.step_packs);
  const std::uint64_t bands = divided_up(rows, layout.pack_lanes > 1 ? kColumnTiles : 1);
  const std::uint64_t column_tiles = divided_up(rows, bands);
  launch.tiling = {divisor_of(column_tiles), divisor_of(columns), divisor_of(bands)};
  launch.steps = launch.whole_steps =
      column_tiles * columns * bands * (launch.elements / (width * height));
}

}  // namespace

std::optional<Layout> lay_out(const Plan& plan, const std::vector<View>& views, Launch& launch) {
  const int axes = merge_axes(plan, views, launch);
  if (axes == 0) return {};
  const Layout layout = Chooser(plan, launch, axes).choose();
  count_steps(layout, launch);
  return layout;
}

}  // namespace ulpcheck::cuda
