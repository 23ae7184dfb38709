#include "engine/plan.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "engine/applied_rule.hpp"
#include "model/errors.hpp"

namespace ulpcheck {
namespace {

using enum Operand::Role;

const Format& format_under_test(const Request& request) {
  const Format& stored = *request.actual.format;
  if (!request.format || request.format == &stored) return stored;
  if (!holds(stored, *request.format)) {
    throw InvalidValue(sentence("dtype is ", request.format->name, ", but actual is stored as ",
                                stored.name, ", which cannot hold its values; ",
                                "name a narrower float format, or leave dtype out"));
  }
  return *request.format;
}

bool is_integer(const Tensor& tensor) { return !is_float(*tensor.format); }

// A rule that rejects an all-zero output gets -1, so that the probe looks only for a reference that
// is not NaN. The upper limit keeps sums of this number over many blocks within 64 bits.
std::int64_t budget_for_zero_output(const Request& request) {
  if (rejects_zero_output(*request.rule)) return -1;
  const std::int64_t elements = size_in_bytes(request.shape, 1).value_or(INT64_MAX);
  return std::min(request.budget.allowed(elements), std::int64_t{1} << 44);
}

}  // namespace

void check_region(const Region& region, const Dims& shape) {
  const auto refuse = [&](const std::string& reason) {
    throw InvalidValue(sentence("region with anchor ", to_text(region.anchor), " and shape ",
                                to_text(region.shape), " does not fit a tensor of shape ",
                                to_text(shape), ": ", reason));
  };
  if (region.anchor.size() != shape.size() || region.shape.size() != shape.size()) {
    refuse("give one number for each axis");
  }
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t start = region.anchor[axis], extent = region.shape[axis];
    if (start < 0 || extent < 0 || extent > shape[axis] - start) {
      refuse(sentence("it leaves the tensor on axis ", axis));
    }
  }
}

Plan::Plan(const Request& given)
    : request(given),
      format(format_under_test(request)),
      precision(make_precision(format, *request.expected.format)),
      shape(request.shape),
      region(request.region ? *request.region : Region{Dims(shape.size()), shape}) {
  check_region(region, shape);
  operands.reserve(2 + request.selectors.size());
  add_operand("actual", kValues, request.actual);
  add_operand("expected", kValues, request.expected);
  for (const Selector& selector : request.selectors) {
    add_operand("where", selector.selects_zeros ? kInvertedMask : kMask, selector.mask);
  }
  if (request.tails) tails = add_operand("tails", kValues, *request.tails);
  rule = apply(*request.rule);
  if (request.cap && !whole_tensor_rules(*request.cap).empty()) {
    throw InvalidValue(
        "cap judges single elements, but this one also judges the whole tensor; pass it as the "
        "rule");
  }
  if (request.cap) cap = apply(*request.cap);
  if (bounds.size() != request.bounds.size()) throw std::logic_error("some bounds have no slot");
  if (request.probes_zero_output) zero_budget = budget_for_zero_output(request);
  const Dims index_strides = c_order_strides(shape, 1);
  first_index = offset_of_region(index_strides);
  walk = lay_out(index_strides);

  const bool wants_maxima = request.goal == Goal::kReport;
  maxima_so_far = wants_maxima ? request.maxima_so_far : Peaks{{INFINITY, INFINITY, INFINITY}};
  if (!wants_maxima || !request.measures_tolerance_used) maxima_so_far.tolerance_used = 1;
  if (!request.tails) fast_paths = choose_fast_paths(*this);
}

int Plan::add_operand(const char* name, Operand::Role role, Tensor tensor) {
  const Dims& needed = tensor.holds_only_region ? region.shape : shape;
  if (tensor.shape.empty()) {
    tensor.strides.assign(shape.size(), 0);
  } else if (tensor.shape != needed || tensor.strides.size() != shape.size()) {
    throw InvalidValue(sentence(name, " has shape ", to_text(tensor.shape),
                                ", but actual has shape ", to_text(needed),
                                "; pass a scalar or a tensor of that shape"));
  }
  if (!tensor.holds_only_region) tensor.data += offset_of_region(tensor.strides);
  tensor.shape = region.shape;
  operands.push_back({name, role, std::move(tensor)});
  const int number = static_cast<int>(operands.size()) - 1;
  if (role == kMask || role == kInvertedMask) masks.push_back(number);
  if (role == kBounds || role == kTosaBounds) bounds.push_back(number);
  return number;
}

RuleNode Plan::apply(const Rule& source) {
  RuleNode node{&source, {}};
  for (const Rule& member : source.members) node.members.push_back(apply(member));
  if (source.join == Rule::Join::kSum) node.applied = apply_sum(source);
  if (source.join != Rule::Join::kNone) return node;

  if (source.wrap != 0 && !(is_integer(actual()) && is_integer(expected()))) {
    throw InvalidType(sentence("Within: wrap is for integers, but ",
                               is_integer(actual()) ? "expected" : "actual",
                               " holds floats; convert it, or leave wrap out"));
  }
  if (source.params.formula == Formula::kAbsError && !is_float(format)) {
    throw InvalidType(sentence("AbsError scales its bounds by the precision of a float format, ",
                               "but actual is ", format.name, "; use Within"));
  }
  if (is_tosa(source.params) && source.params.formula != Formula::kRescaleInexact &&
      (!is_float(format) || complex())) {
    throw InvalidType(
        sentence("the rules of TOSA are for real floats, but ",
                 complex() ? "a side is complex" : sentence("actual is ", format.name),
                 "; use Close or Within"));
  }
  node.number = single_rules++;
  node.applied = apply_to_format(source, format, precision);
  if (has_bounds(source)) {
    const Tensor& tensor = request.bounds.at(bounds.size());
    require_real_bounds(source, tensor.complex);
    const Operand::Role role = is_tosa(source.params) ? kTosaBounds : kBounds;
    node.bounds = add_operand(bounds_name(source), role, tensor);
  }
  if (source.whole == Rule::WholeTensor::kDotProduct) {
    dot_product = node;
  } else if (source.whole == Rule::WholeTensor::kScatter) {
    if (complex()) throw InvalidType("a derived rule is for real numbers, but a side is complex");
    scatter = node;
    scatter_precision =
        source.output ? make_precision(*source.output, *expected().format) : precision;
  } else if (source.axis) {
    if (complex() && source.whole == Rule::WholeTensor::kKlDivergence) {
      throw InvalidType("KLDivergence is for real logits, but a side is complex");
    }
    row_rules.push_back(&source);
  } else if (source.whole != Rule::WholeTensor::kNone) {
    needs_moments = true;
    if (source.whole == Rule::WholeTensor::kCorrelation) last_sum = SumColumns::kD;
    if (source.whole == Rule::WholeTensor::kCosine) last_sum = std::max(last_sum, SumColumns::kDE);
    // A small tensor has no time to gain, so it keeps every digit.
    takes_raw_sums = request.allows_raw_sums && size_in_bytes(shape, 1).value_or(0) >= 1 << 16;
  }
  return node;
}

// The rule that judges a sum, given its total allowances as bounds. With Ulp or AbsError among the
// members it tests an interval, and so admits an overflow that the allowance reaches.
AppliedRule Plan::apply_sum(const Rule& sum) const {
  const bool limits_difference =
      std::ranges::all_of(sum.members, limits_the_difference, &Rule::params);
  if (complex() && !limits_difference) {
    throw InvalidType(
        "Ulp and AbsError judge each part of a complex number, so they cannot be added to another "
        "rule; join them with |");
  }
  Rule total;
  total.params.formula = limits_difference ? Formula::kPerElement : Formula::kPrecomputed;
  total.params.equal_nan = false;  // The members decide that.
  return apply_to_format(total, format, precision);
}

std::int64_t Plan::offset_of_region(const Dims& strides) const {
  if (std::ranges::count(region.shape, 0) > 0) return 0;  // Its anchor may lie past the end.
  return std::inner_product(strides.begin(), strides.end(), region.anchor.begin(), std::int64_t{0});
}

Walk Plan::lay_out(const Dims& index_strides) const {
  std::vector<const Dims*> tracks;
  tracks.reserve(operands.size() + 2);
  for (const Operand& operand : operands) tracks.push_back(&operand.tensor.strides);
  tracks.push_back(&index_strides);
  const Dims mark_strides = request.marks ? c_order_strides(region.shape, 1) : Dims{};
  if (request.marks) tracks.push_back(&mark_strides);
  Walk led(region.shape, tracks, lead(), 1 - lead());
  if (!led.interleaves_rows(1 - lead()) || led.axes()[1].steps == 1) return led;
  // With few heads, one block holds a token's. One side is then a single stream, and each head of
  // the other a long one.
  Walk other(region.shape, tracks, 1 - lead(), lead());
  return other.axes()[1].steps == 1 ? other : led;
}

}  // namespace ulpcheck
