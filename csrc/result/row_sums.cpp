#include "result/row_sums.hpp"

#include <algorithm>

#include "model/errors.hpp"

namespace ulpcheck {
namespace {

using enum Rule::WholeTensor;

// A row far smaller than most has errors of their size, which say nothing against it.
constexpr double kFloorOfTheMedian = 0.01;

// Beyond these, a sum of squares may have overflowed or vanished.
bool is_in_range(double squares) { return squares > 0x1p-900 && squares < 0x1p900; }

double floor_of(const Rule& rule, const RowMomentTable& rows) {
  if (rule.floor) return *rule.floor;
  std::vector<double> squares;
  for (std::int64_t row = 0; row < rows.size(); ++row) {
    if (rows[row].ee > 0) squares.push_back(rows[row].ee / rows[row].count);
  }
  if (squares.empty()) return 0;
  const auto middle = squares.begin() + (squares.size() - 1) / 2;
  std::ranges::nth_element(squares, middle);
  return kFloorOfTheMedian * std::sqrt(*middle);
}

// NaN where it is undefined, which fails.
double figure_of(Rule::WholeTensor kind, const RowMoments& row, double floor) {
  if (row.largest_d == 0) return kind != kRelativeNorm;
  const double least = floor * floor * row.count, size = std::max(row.ee, least);
  if (size == 0 && kind == kRelativeNorm) return INFINITY;
  if (!is_in_range(size) || !(row.dd < 0x1p900)) return NAN;
  const double error = std::max(std::sqrt(row.dd), row.largest_d);
  if (kind == kRelativeNorm) return std::max(error / std::sqrt(size), 0x1p-1074);

  // A row below the floor has no direction, so it gets the figure of an error at right angles.
  if (row.ee < least) return 1 / std::hypot(1.0, error / std::sqrt(least));
  const double share = kind == kCorrelation ? 1 / row.count : 0;
  const double ee = row.ee - row.e * row.e * share, de = row.de - row.d * row.e * share;
  const double aa = ee + 2 * de + (row.dd - row.d * row.d * share);
  const double lost = 0x1p-40 * (row.ee + row.dd);  // A smaller spread may be all rounding.
  if (!(ee > lost && aa > lost)) return NAN;
  return std::clamp((ee + de) / std::sqrt(ee) / std::sqrt(aa), -1.0, 1.0);
}

double divergence_of(const RowSoftmax& row) {
  const double shift = row.actual.top - row.expected.top - row.weighted_d / row.expected.sum;
  const double divergence = shift + std::log(row.actual.sum / row.expected.sum);
  return divergence < 0 ? 0 : divergence;
}

// Makes room for `count` rows from `more_first`, and returns the place of the first of them.
template <typename Row>
std::int64_t make_room(std::vector<Row>& rows, std::int64_t first, std::int64_t more_first,
                       std::int64_t count) {
  rows.insert(rows.begin(), std::max<std::int64_t>(first - more_first, 0), Row{});
  const std::int64_t offset = std::max<std::int64_t>(more_first - first, 0);
  rows.resize(std::max<std::int64_t>(std::ssize(rows), offset + count));
  return offset;
}

}  // namespace

RowMoments RowMomentTable::operator[](std::int64_t row) const {
  using enum RowColumns::Sum;
  return {sums[kCount][row], sums[kE][row],  sums[kD][row],       sums[kEE][row],
          sums[kDD][row],    sums[kDE][row], sums[kLargestD][row]};
}

RowColumns RowMomentTable::from(std::int64_t row) {
  RowColumns columns;
  for (int sum = 0; sum < RowColumns::kSums; ++sum) columns.of[sum] = &sums[sum][row];
  return columns;
}

inline void RowMomentTable::add(std::int64_t row, const RowMoments& more) {
  using enum RowColumns::Sum;
  sums[kCount][row] += more.count, sums[kE][row] += more.e, sums[kD][row] += more.d;
  sums[kEE][row] += more.ee, sums[kDD][row] += more.dd, sums[kDE][row] += more.de;
  sums[kLargestD][row] = std::max(sums[kLargestD][row], more.largest_d);
}

inline double RowSoftmax::Side::raise_top(double logit, std::int64_t at) {
  if (logit == top) place = std::min(place, at);
  if (!(logit > top)) return 1;
  const double factor = std::exp(top - logit);
  top = logit, place = at, sum *= factor;
  return factor;
}

inline void RowSoftmax::add(std::int64_t place, double found, double right, double difference) {
  actual.raise_top(found, place);
  weighted_d *= expected.raise_top(right, place);
  const double weight = std::exp(right - expected.top);
  actual.sum += std::exp(found - actual.top);
  expected.sum += weight;
  if (weight > 0) weighted_d += weight * difference;
}

inline void RowSoftmax::merge(RowSoftmax other) {
  if (other.expected.sum == 0) return;
  actual.raise_top(other.actual.top, other.actual.place);
  weighted_d *= expected.raise_top(other.expected.top, other.expected.place);
  const double weight = std::exp(other.expected.top - expected.top);
  actual.sum += other.actual.sum * std::exp(other.actual.top - actual.top);
  expected.sum += other.expected.sum * weight;
  weighted_d += other.weighted_d * weight;
}

RowSums::RowSums(const Rule& rule, const Dims& shape, const Region& region) {
  const std::int64_t rank = std::ssize(shape),
                     axis = *rule.axis < 0 ? *rule.axis + rank : *rule.axis;
  if (rank > 0 ? axis < 0 || axis >= rank : *rule.axis != -1) {
    throw InvalidValue(
        sentence("the rule has axis=", *rule.axis, ", but actual has shape ", to_text(shape)));
  }
  std::int64_t last_row = 0;
  all_rows = 1;
  for (std::int64_t other = 0; other < rank; ++other) {
    if (other == axis) continue;
    if (other > axis) inner *= shape[other];
    all_rows *= shape[other];
    first_row = first_row * shape[other] + region.anchor[other];
    last_row = last_row * shape[other] + region.anchor[other] + region.shape[other] - 1;
  }
  if (rank > 0) length = shape[axis];
  if (std::ranges::count(region.shape, 0) > 0) return;
  if (rule.whole == kKlDivergence) {
    softmaxes.resize(last_row - first_row + 1);
  } else {
    for (std::vector<double>& sums : moments.sums) sums.resize(last_row - first_row + 1);
  }
}

void RowSums::add(const Kernels& kernels, const Line& line) {
  const bool is_along = line.stride == inner, has_moments = moments.size() > 0;
  const bool suits_kernels = has_moments && !line.difference && !line.counts;
  for (int done = 0; done < line.count;) {
    // A run lies along one row, or across neighbouring rows, or else is a single element.
    const std::int64_t at = line.index + done * line.stride, across = at % inner;
    const std::int64_t place = at / inner % length;
    const std::int64_t row = at / inner / length * inner + across - first_row;
    const std::int64_t room = is_along ? length - place : line.stride == 1 ? inner - across : 1;
    const int count = static_cast<int>(std::min<std::int64_t>(room, line.count - done));

    const int in_vectors = suits_kernels ? count - count % RowColumns::kStep : 0;
    if (in_vectors > 0) {
      (is_along ? kernels.add_along_row : kernels.add_across_rows)(
          line.actual + done, line.expected + done, in_vectors, moments.from(row));
    }
    for (int i = in_vectors; i < count; ++i) {
      if (line.counts && !line.counts[done + i]) continue;
      const double a = line.actual[done + i], e = line.expected[done + i];
      const double d = line.difference ? line.difference[done + i] : a - e;
      const std::int64_t own_row = is_along ? row : row + i;
      if (has_moments) {
        moments.add(own_row, {1, e, d, e * e, d * d, d * e, std::abs(d)});
      } else {
        softmaxes[own_row].add(is_along ? place + i : place, a, e, d);
      }
    }
    done += count;
  }
}

void RowSums::merge(const RowSums& other) {
  const auto count = std::max<std::int64_t>(other.moments.size(), std::ssize(other.softmaxes));
  if (count == 0) return;
  if (moments.size() == 0 && softmaxes.empty()) return void(*this = other);
  std::int64_t offset = 0;
  if (softmaxes.empty()) {
    for (auto& sums : moments.sums) offset = make_room(sums, first_row, other.first_row, count);
    for (std::int64_t i = 0; i < count; ++i) moments.add(offset + i, other.moments[i]);
  } else {
    offset = make_room(softmaxes, first_row, other.first_row, count);
    for (std::int64_t i = 0; i < count; ++i) softmaxes[offset + i].merge(other.softmaxes[i]);
  }
  first_row = std::min(first_row, other.first_row);
}

RowFigures RowSums::figures(const Rule& rule) const {
  const double sign = rule.whole == kCosine || rule.whole == kCorrelation ? -1 : 1;
  RowFigures found;
  const auto count = [&](std::int64_t row, double figure) {
    const bool is_worst =
        found.rows++ == 0 || (!std::isnan(found.worst) && !(sign * figure <= sign * found.worst));
    if (is_worst) found.worst = figure, found.worst_row = first_row + row;
    found.failed += !(sign * figure <= sign * rule.limit);
    found.mean += figure;
  };
  const double floor = floor_of(rule, moments);
  for (std::int64_t row = 0; row < moments.size(); ++row) {
    if (moments[row].count > 0) count(row, figure_of(rule.whole, moments[row], floor));
  }
  for (std::int64_t row = 0; row < std::ssize(softmaxes); ++row) {
    if (softmaxes[row].expected.sum == 0) continue;
    count(row, divergence_of(softmaxes[row]));
    found.same_top += softmaxes[row].actual.place == softmaxes[row].expected.place;
  }
  found.mean /= static_cast<double>(found.rows);
  return found;
}

std::vector<double> RowSums::sizes(const Rule& rule) const {
  std::vector<double> found(all_rows, floor_of(rule, moments));
  for (std::int64_t row = 0; row < moments.size(); ++row) {
    double& size = found[first_row + row];
    if (moments[row].count > 0)
      size = std::max(size, std::sqrt(moments[row].ee / moments[row].count));
  }
  return found;
}

}  // namespace ulpcheck
