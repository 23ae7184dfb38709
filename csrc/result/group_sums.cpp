#include "result/group_sums.hpp"

#include <algorithm>

namespace ulpcheck {
namespace {

constexpr std::int64_t kTileRows = 8;
constexpr std::int64_t kSmallestGroup = 8;  // A smaller one says no more than its elements do.

double sum_of_eight(const double* x) {
  return ((x[0] + x[2]) + (x[4] + x[6])) + ((x[1] + x[3]) + (x[5] + x[7]));
}

}  // namespace

Groups::Groups(const Dims& shape) {
  for (const std::int64_t extent : shape) {
    if (extent == 0) return;
    if (extent == 1) continue;
    planes_ *= rows_;
    rows_ = columns_;
    columns_ = extent;
  }
  tile_shift_ = rows_ > 1 ? 3 : 6;
  tiles_down_ = (rows_ - 1) / kTileRows + 1;
  tiles_across_ = ((columns_ - 1) >> tile_shift_) + 1;
  const std::int64_t size = planes_ * rows_ * columns_;
  const std::int64_t counts[] = {planes_ * rows_, columns_, planes_ * tiles_down_ * tiles_across_};
  for (int kind = 0; kind < kKinds; ++kind) {
    const bool is_useful = counts[kind] > 1 && size / counts[kind] >= kSmallestGroup;
    begins_[kind + 1] = begins_[kind] + (is_useful ? counts[kind] : 0);
  }
}

std::array<std::int64_t, 2> Groups::corners(std::int64_t group) const {
  if (group < begins_[kColumns]) return {group * columns_, (group + 1) * columns_ - 1};
  if (group < begins_[kTiles]) {
    const std::int64_t column = group - begins_[kColumns];
    return {column, (planes_ * rows_ - 1) * columns_ + column};
  }
  const std::int64_t tile = group - begins_[kTiles], band = tile / tiles_across_;
  const std::int64_t row = band % tiles_down_ * kTileRows;
  const std::int64_t column = tile % tiles_across_ << tile_shift_;
  const std::int64_t first = (band / tiles_down_ * rows_ + row) * columns_ + column;
  const std::int64_t width = std::min(std::int64_t{1} << tile_shift_, columns_ - column);
  return {first, first + (std::min(kTileRows, rows_ - row) - 1) * columns_ + width - 1};
}

GroupSums::Cell GroupSums::add(std::int64_t index, std::int64_t stride, int count,
                               const double* terms, const double* weights) {
  using enum Groups::Kind;
  const auto add_to = [](Cell& cell, Cell more) {
    cell.sum += more.sum, cell.weight += more.weight;
  };
  Cell total;
  for (int done = 0; done < count;) {
    const std::int64_t at = index + done * stride;
    const std::int64_t line = at / groups.columns_, start = at % groups.columns_;
    const std::int64_t length =
        stride == 1 ? std::min<std::int64_t>(count - done, groups.columns_ - start) : 1;
    const std::int64_t band =
        line / groups.rows_ * groups.tiles_down_ + line % groups.rows_ / kTileRows;
    if (groups.has(kColumns)) {
      Cell* const columns = &cells[groups.begin(kColumns) + start];
      for (int i = 0; i < length; ++i) add_to(columns[i], {terms[done + i], weights[done + i]});
    }
    Cell of_row;
    for (std::int64_t column = start; column < start + length;) {
      const std::int64_t tile = column >> groups.tile_shift_;
      const std::int64_t end = std::min((tile + 1) << groups.tile_shift_, start + length);
      Cell of_tile;
      for (; column + 8 <= end; column += 8, done += 8) {
        add_to(of_tile, {sum_of_eight(terms + done), sum_of_eight(weights + done)});
      }
      for (; column < end; ++column, ++done) add_to(of_tile, {terms[done], weights[done]});
      add_to(of_row, of_tile);
      if (groups.has(kTiles))
        add_to(cells[groups.begin(kTiles) + band * groups.tiles_across_ + tile], of_tile);
    }
    if (groups.has(kRows)) add_to(cells[line], of_row);
    add_to(total, of_row);
  }
  return total;
}

void GroupSums::merge(const GroupSums& other) {
  if (cells.empty()) return void(*this = other);
  for (std::size_t group = 0; group < other.cells.size(); ++group) {
    cells.at(group).sum += other.cells[group].sum;
    cells[group].weight += other.cells[group].weight;
  }
}

}  // namespace ulpcheck
