#include "engine/plan.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "engine/applied_rule.hpp"
#include "engine/fast_paths/limits.hpp"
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

// Nothing if the format's exponent field is wider than float16's five bits. The prefilters then get
// decoded values instead.
std::optional<Side> float8_side(const Format& format) {
  constexpr int kFloat16ExponentBits = 5, kFloat16MinExponent = -14;
  const int shift = kFloat16ExponentBits - (7 - format.fraction_bits);
  if (shift < 0) return std::nullopt;
  // With five bits of exponent, the codes from 0x7c up are float16's infinity and NaNs.
  const bool shares_infinity = shift == 0 && format.specials == Specials::kIeee;
  const auto last =
      std::min<std::int64_t>(largest_code(format), shift ? 0x7f : 0x7b) + shares_infinity;
  const int copies_of_the_sign = 0x7fff & ~(0x7fff >> shift);
  const bool is_fnuz = format.specials == Specials::kNanAtNegativeZero;
  const Float8 float8{
      .shift = shift,
      .kept = static_cast<std::int16_t>(~copies_of_the_sign),
      .last = static_cast<std::int16_t>(last << 8),
      .lone_nan = static_cast<std::int16_t>(is_fnuz ? INT16_MIN : 1),
      .scale = static_cast<float>(power_of_two(format.min_exponent - kFloat16MinExponent))};
  return Side{nullptr, Encoding::kFloat8, float8};
}

std::optional<Side> side_for(const Tensor& tensor) {
  using enum Encoding;
  const Format& format = *tensor.format;
  if (!is_float(format) || format.bits < 8 || format.fields != Fields::kSignExponentFraction ||
      tensor.complex) {
    return std::nullopt;
  }
  if (format.bytes == 1) return float8_side(format);
  if (format.bytes == 2) return Side{nullptr, format.fraction_bits == 7 ? kBfloat16 : kFloat16};
  return Side{nullptr, format.bytes == 4 ? kFloat32 : kFloat64};
}

bool uses_tosa(const Rule& rule) {
  return is_tosa(rule.params) || std::ranges::any_of(rule.members, uses_tosa);
}

bool equal_values_pass(const Rule& rule, const Format& format) {
  const auto member_agrees = [&](const Rule& member) { return equal_values_pass(member, format); };
  return (rule.params.equal_nan || !is_float(format)) && !is_tosa(rule.params) &&
         rule.whole == Rule::WholeTensor::kNone && std::ranges::all_of(rule.members, member_agrees);
}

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
  choose_fast_paths();
}

void Plan::choose_fast_paths() {
  const bool wants_maxima = request.goal == Goal::kReport;
  maxima_so_far = wants_maxima ? request.maxima_so_far : Maxima{INFINITY, INFINITY, INFINITY};
  if (!wants_maxima || !request.measures_tolerance_used) maxima_so_far.tolerance_used = 1;

  // A value stored in a wider type may be beyond the format's range, and a sub-byte code may have
  // stray bits. Either could fail against itself.
  const bool as_stored = &format == actual().format;
  const bool one_type = as_stored && same_type(actual(), expected()) && !request.histogram_steps;
  has_sub_byte_side = actual().format->bits < 8 || expected().format->bits < 8;
  identical_bytes_pass =
      one_type && !has_sub_byte_side && bounds.empty() && equal_values_pass(*request.rule, format);

  const std::optional<Side> tested = side_for(actual()), reference = side_for(expected());
  if (as_stored && tested && reference &&
      (reference->encoding == Encoding::kFloat64 ||
       ((reference->encoding == tested->encoding || reference->encoding == Encoding::kFloat32) &&
        !uses_tosa(*request.rule)))) {
    stored_encodings = Codes{*tested, *reference};
  }

  const Rule& given = *request.rule;
  const bool plain = given.join == Rule::Join::kNone && !given.bitwise && given.wrap == 0 &&
                     given.whole == Rule::WholeTensor::kNone && !is_tosa(given.params);
  prefilters_runs = stored_encodings && given.join == Rule::Join::kNone && !given.bitwise &&
                    !scatter && !needs_moments && !cap && !request.histogram_steps;
  // A tfloat32 is stored as a float32, and so may hold values outside its format.
  prefilters_in_float32 = prefilters_runs && plain && bounds.empty() && format.bits < 64 &&
                          &format != find_format("tfloat32") &&
                          (format.bits <= 16 || reference->encoding != Encoding::kFloat64);
  if (prefilters_in_float32 && one_type && !wants_maxima)
    neighbours = make_neighbours(rule.applied, format);
  if (prefilters_runs && !wants_maxima && format.bits <= 16 &&
      reference->encoding == Encoding::kFloat64) {
    float32_verdict_limits = make_float32_verdict_limits(rule.applied);
  }
  takes_runs = (prefilters_runs || identical_bytes_pass) && masks.empty();
  finds_sure_failures = plain && as_stored && !precision.saturates && !cap;
  prefilter_may_skip_bounds = !bounds.empty() && (!plain || cap);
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
    scatter_precision = make_precision(*source.output, *expected().format);
  } else if (source.whole != Rule::WholeTensor::kNone) {
    needs_moments = true;
  }
  return node;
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
  return Walk(region.shape, tracks, lead(), 1 - lead());
}

}  // namespace ulpcheck
