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

double floor_of(const Rule& rule, const std::vector<RowMoments>& rows) {
  if (rule.floor) return *rule.floor;
  std::vector<double> squares;
  for (const RowMoments& row : rows) {
    if (row.ee > 0) squares.push_back(row.ee / row.count);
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

template <typename Row>
void add_to(std::vector<Row>& rows, const RowSums& layout, std::int64_t index, std::int64_t stride,
            int count, const double* actual, const double* expected, const double* difference,
            const bool* counts) {
  const std::int64_t length = layout.length, inner = layout.inner;
  const auto add = [&](Row& row, std::int64_t place, int i) {
    if (!counts[i]) return;
    row.add(place, actual[i], expected[i], difference ? difference[i] : actual[i] - expected[i]);
  };
  for (int done = 0; done < count;) {
    const std::int64_t at = index + done * stride, across = at % inner, place = at / inner % length;
    Row* row = &rows[at / inner / length * inner + across - layout.first_row];
    if (stride == inner) {  // Along one row.
      Row own = *row;
      for (std::int64_t i = place; i < length && done < count; ++i) add(own, i, done++);
      *row = own;
    } else {  // Across neighbouring rows, or else a single element.
      const std::int64_t end = stride == 1 ? inner : across + 1;
      for (std::int64_t i = across; i < end && done < count; ++i) add(*row++, place, done++);
    }
  }
}

template <typename Row>
void merge_into(std::vector<Row>& rows, std::int64_t first, const std::vector<Row>& more,
                std::int64_t more_first) {
  if (more.empty()) return;
  rows.insert(rows.begin(), std::max<std::int64_t>(first - more_first, 0), Row{});
  const std::size_t offset = std::max<std::int64_t>(more_first - first, 0);
  rows.resize(std::max(rows.size(), offset + more.size()));
  for (std::size_t i = 0; i < more.size(); ++i) rows[offset + i].merge(more[i]);
}

}  // namespace

inline void RowMoments::add(std::int64_t, double, double expected, double difference) {
  merge({1, expected, difference, expected * expected, difference * difference,
         difference * expected, std::abs(difference)});
}

inline void RowMoments::merge(const RowMoments& other) {
  count += other.count, e += other.e, d += other.d;
  ee += other.ee, dd += other.dd, de += other.de;
  largest_d = std::max(largest_d, other.largest_d);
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
    moments.resize(last_row - first_row + 1);
  }
}

void RowSums::add(std::int64_t index, std::int64_t stride, int count, const double* actual,
                  const double* expected, const double* difference, const bool* counts) {
  if (moments.empty())
    return add_to(softmaxes, *this, index, stride, count, actual, expected, difference, counts);
  add_to(moments, *this, index, stride, count, actual, expected, difference, counts);
}

void RowSums::merge(const RowSums& other) {
  if (other.moments.empty() && other.softmaxes.empty()) return;
  if (moments.empty() && softmaxes.empty()) return void(*this = other);
  merge_into(moments, first_row, other.moments, other.first_row);
  merge_into(softmaxes, first_row, other.softmaxes, other.first_row);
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
  for (std::int64_t row = 0; row < std::ssize(moments); ++row) {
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
  for (std::int64_t row = 0; row < std::ssize(moments); ++row) {
    double& size = found[first_row + row];
    if (moments[row].count > 0)
      size = std::max(size, std::sqrt(moments[row].ee / moments[row].count));
  }
  return found;
}

}  // namespace ulpcheck
