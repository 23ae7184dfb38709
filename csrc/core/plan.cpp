#include "core/plan.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/criterion.hpp"
#include "core/envelope.hpp"
#include "core/errors.hpp"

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

Float8 as_float16(const Format& format) {
  const bool is_fnuz = format.specials == Specials::kNanAtNegativeZero;
  const int shift = format.fraction_bits - 2;
  const int normals = (ilog2(format.max) - format.min_exponent) << format.fraction_bits;
  const int largest = normals + static_cast<int>(format.max / ulp(format, format.max));
  // With five bits of exponent, the highest is float16's infinity or NaN.
  const int last = shift ? largest : is_fnuz ? 0x7b : 0x7c;
  const int copies_of_the_sign = 0x7fff & ~(0x7fff >> shift);
  return {.shift = shift,
          .kept = static_cast<std::int16_t>(~copies_of_the_sign),
          .last = static_cast<std::int16_t>(last << 8),
          .lone_nan = static_cast<std::int16_t>(is_fnuz ? INT16_MIN : 1),
          .scale = static_cast<float>(exp2(14 + format.min_exponent))};
}

std::optional<Side> side_for(const Tensor& tensor) {
  using enum Encoding;
  const Format& format = *tensor.format;
  if (!is_float(format) || format.bits < 8 || format.fields != Fields::kSignExponentFraction ||
      tensor.complex) {
    return std::nullopt;
  }
  if (format.bytes == 1) return Side{nullptr, kFloat8, as_float16(format)};
  if (format.bytes == 2) return Side{nullptr, format.fraction_bits == 7 ? kBfloat16 : kFloat16};
  return Side{nullptr, format.bytes == 4 ? kFloat32 : kFloat64};
}

bool uses_tosa(const Rule& rule) {
  return is_tosa(rule.tolerance) || std::ranges::any_of(rule.members, uses_tosa);
}

bool equal_values_pass(const Rule& rule, const Format& format) {
  const auto member_agrees = [&](const Rule& member) { return equal_values_pass(member, format); };
  return (rule.tolerance.equal_nan || !is_float(format)) && !is_tosa(rule.tolerance) &&
         rule.whole == Rule::Whole::kNone && std::ranges::all_of(rule.members, member_agrees);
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
  if (request.cap && !whole_tests(*request.cap).empty()) {
    throw InvalidValue(
        "cap judges single elements, but this one also judges the whole tensor; pass it as the "
        "rule");
  }
  if (request.cap) cap = apply(*request.cap);
  const Dims index_strides = c_order_strides(shape, 1);
  first_index = offset_of_region(index_strides);
  walk = lay_out(index_strides);
  choose_fast_paths();
}

void Plan::choose_fast_paths() {
  const bool wants_figures = request.goal == Goal::kReport;
  figures_so_far = wants_figures ? request.figures_so_far : Figures{INFINITY, INFINITY, INFINITY};
  if (!wants_figures || !request.measures_tolerance_used) figures_so_far.tolerance_used = 1;

  // Values held in a wider type may be beyond the format's range, and a narrow one may have stray
  // bits. Either could fail against itself.
  const bool as_stored = &format == actual().format;
  const bool one_type = as_stored && same_type(actual(), expected()) && !request.survey_steps;
  has_sub_byte_side = actual().format->bits < 8 || expected().format->bits < 8;
  identical_bytes_pass =
      one_type && !has_sub_byte_side && bounds.empty() && equal_values_pass(*request.rule, format);

  const std::optional<Side> tested = side_for(actual()), reference = side_for(expected());
  if (as_stored && tested && reference &&
      (reference->encoding == Encoding::kFloat64 ||
       ((reference->encoding == tested->encoding || reference->encoding == Encoding::kFloat32) &&
        !uses_tosa(*request.rule)))) {
    screened_encodings = Codes{*tested, *reference};
  }

  const Rule& given = *request.rule;
  const bool plain = given.join == Rule::Join::kNone && !given.bitwise && given.wrap == 0 &&
                     given.whole == Rule::Whole::kNone && !is_tosa(given.tolerance);
  screens_runs = screened_encodings && given.join == Rule::Join::kNone && !given.bitwise &&
                 !scatter && !needs_moments && !cap && !request.survey_steps;
  // The bits of a tfloat32 may hold values that are not of that format.
  skims = screens_runs && plain && bounds.empty() && format.bits < 64 &&
          &format != find_format("tfloat32") &&
          (format.bits <= 16 || reference->encoding != Encoding::kFloat64);
  if (skims && one_type && !wants_figures) neighbours = make_neighbours(rule.criterion, format);
  if (screens_runs && !wants_figures && format.bits <= 16 &&
      reference->encoding == Encoding::kFloat64) {
    wide_skim = make_wide_skim(rule.criterion);
  }
  takes_runs = (screens_runs || identical_bytes_pass) && masks.empty();
  sifts = plain && as_stored && !precision.saturates && !cap;
  screen_may_skip_bounds = !bounds.empty() && (!plain || cap);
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

Test Plan::apply(const Rule& source) {
  Test test{&source, {}};
  for (const Rule& member : source.members) test.members.push_back(apply(member));
  if (source.join != Rule::Join::kNone) return test;

  if (source.wrap != 0 && !(is_integer(actual()) && is_integer(expected()))) {
    throw InvalidType(sentence("Within: wrap is for integers, but ",
                               is_integer(actual()) ? "expected" : "actual",
                               " holds floats; convert it, or leave wrap out"));
  }
  if (source.tolerance.formula == Formula::kAbsError && !is_float(format)) {
    throw InvalidType(sentence("AbsError scales its bounds by the precision of a float format, ",
                               "but actual is ", format.name, "; use Within"));
  }
  if (is_tosa(source.tolerance) && source.tolerance.formula != Formula::kRescaleInexact &&
      (!is_float(format) || complex())) {
    throw InvalidType(
        sentence("the rules of TOSA are for real floats, but ",
                 complex() ? "a side is complex" : sentence("actual is ", format.name),
                 "; use Close or Within"));
  }
  test.number = single_tests++;
  test.criterion = make_criterion(source.tolerance, format, precision);
  if (source.bounds) {
    const Operand::Role role = is_tosa(source.tolerance) ? kTosaBounds : kBounds;
    test.bounds = add_operand(bounds_name(source), role, *source.bounds);
  }
  if (source.whole == Rule::Whole::kDotProduct) {
    dot_product = test;
  } else if (source.whole == Rule::Whole::kScatter) {
    if (complex()) throw InvalidType("a derived rule is for real numbers, but a side is complex");
    scatter = test;
    scatter_precision = make_precision(*source.output, *expected().format);
  } else if (source.whole != Rule::Whole::kNone) {
    needs_moments = true;
  }
  return test;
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
