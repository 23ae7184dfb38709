#include "tosa/verify.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "model/errors.hpp"
#include "platform/fp_mode.hpp"
#include "tosa/blocks.hpp"
#include "tosa/modes.hpp"

namespace ulpcheck::tosa {
namespace {

Tensor read_as(const Format& format, const char* role, Tensor tensor) {
  if (tensor.element_bytes() != format.bytes) {
    throw InvalidType(sentence(role, " has elements of ", tensor.element_bytes(), " bytes, but ",
                               format.name, " has ", format.bytes));
  }
  tensor.format = &format;
  tensor.complex = false;
  return tensor;
}

// Validates the reference or the bounds, and sets the format in which they are read.
Tensor read_beside(const TensorConfig& config, const char* role, const Tensor& tensor,
                   const Dims& shape) {
  if (tensor.shape != shape) {
    throw InvalidValue(sentence(role, " of ", config.name, " has shape ", to_text(tensor.shape),
                                ", but should have ", to_text(shape)));
  }
  if (!config.type->has_float64_reference()) return read_as(format_for(config), role, tensor);
  if (!is_float(*tensor.format) || tensor.complex) {
    throw InvalidType(sentence(role, " of ", config.name, " must be float64"));
  }
  return tensor;
}

class Check {
 public:
  Check(const TensorConfig& config, const Tensor& actual, const Tensor& reference,
        const std::optional<Tensor>& bounds, bool in_pair, const Options& options)
      : config_(config) {
    const Dims& shape = request.shape = config.shape.value_or(reference.shape);
    request.expected = read_beside(config, "the reference", reference, shape);
    request.actual = read_as(format_for(config), "the result", actual);
    if (actual.shape != shape && actual.shape != packed_shape(*config.type, shape)) {
      throw InvalidValue(sentence("the result of ", config.name, " has shape ",
                                  to_text(actual.shape), ", but should have ", to_text(shape)));
    }
    if (bounds) request.bounds = {read_beside(config, "the bounds", *bounds, shape)};
    rule = rule_for(config, bounds.has_value(), in_pair);
    if (!has_bounds(rule)) request.bounds.clear();
    request.rule = &rule;
    request.measures_tolerance_used =
        options.measures_tolerance_used && config.mode != "FP_SPECIAL";
  }
  Check(const Check&) = delete;

  Result run(const Scales* scales, const Resources& resources) const {
    const bool plain = !scales && request.actual.shape == request.shape;
    if (!plain) require_float64();
    Result result{config_, request.actual, request.expected, {}, {}, {}, {}};
    result.tally = plain ? compare(request, resources) : compare_blocks(request, scales, resources);
    result.verdict = verdict_of(rule, request.budget, result.tally);
    if (std::ranges::count(request.shape, 0) > 0 && !may_be_empty()) {
      result.verdict.passed = false;
      result.reason = "the tensor is empty";
    }
    return result;
  }

  void require_float64() const {
    if (request.expected.format->bits == 64) return;
    throw InvalidType(sentence("the reference of ", config_.name, " must be float64"));
  }

  Rule rule;
  Request request;

 private:
  bool may_be_empty() const {
    const Formula formula = rule.params.formula;
    return config_.type->name == "SHAPE" || formula == Formula::kRescaleInexact ||
           formula == Formula::kBoundedProduct;
  }

  const TensorConfig& config_;
};

void doubt(Result& result, std::string warning, bool fails) {
  if (!result.verdict.passed) return;
  result.verdict.passed = !fails;
  (fails ? result.reason : result.warning) = std::move(warning);
}

Result verify_single(const TensorConfig& config, const Inputs& inputs, const Options& options,
                     const Resources& resources) {
  const Check check(config, inputs.actual, inputs.reference, inputs.bounds, false, options);
  Result result = check.run(nullptr, resources);
  if (result.tally.unproven == 0) return result;
  const std::string some = sentence(result.tally.unproven, " of ", result.tally.checked,
                                    " elements are far from the reference, and pass only because ");
  if (config.mode == "FP_SPECIAL") {
    doubt(result, some + "FP_SPECIAL ignores magnitudes", false);
  } else {
    doubt(result, some + "their bounds allow nearly any value", options.strict);
  }
  return result;
}

void check_pairing(const OutputConfig& config, const Dims& shape, const Dims& scale_shape) {
  const TensorConfig &data = config.data, &scale = *config.scale;
  if (data.mode != scale.mode || (data.mode != "EXACT" && data.mode != "ULP")) {
    throw InvalidValue(
        sentence("the mode of a block-scaled pair must be EXACT or ULP for both, but is ",
                 data.mode, " for ", data.name, " and ", scale.mode, " for ", scale.name));
  }
  if (scale.type->name != "FP8UE8M0" || !is_float(data.type->format()) ||
      data.type->format().bytes != 1 || data.type == scale.type) {
    throw InvalidValue(
        sentence("the data_type of a block-scaled pair must be FP8, FP6, FP4 or MXINT8 with ",
                 "FP8UE8M0, but is ", data.type->name, " with ", scale.type->name));
  }
  if (data.block_size < 1 || shape.empty() || shape.back() % data.block_size != 0) {
    throw InvalidValue(sentence("block_size is ", data.block_size,
                                ", but must divide the last axis of the shape ", to_text(shape)));
  }
  Dims needed = shape;
  needed.back() /= data.block_size;
  if (scale_shape != needed) {
    throw InvalidValue(sentence("the shape of ", scale.name, " is ", to_text(scale_shape),
                                ", but blocks of ", data.block_size, " need ", to_text(needed)));
  }
}

// The largest magnitude in a block of the reference. NaN counts as the least subnormal.
double largest_in_block(const Flat& reference, const Scales& scales, std::int64_t block) {
  double largest = 0;
  for (std::int64_t i = 0; i < scales.block_size; ++i) {
    const double value = std::abs(reference.float64_at(block * scales.block_size + i));
    largest = std::max(largest, std::isnan(value) ? 0x1p-1074 : value);
  }
  return largest;
}

Result verify_scaled(Check& data, Check& scale, std::int64_t block_size, const Options& options,
                     const Resources& resources) {
  data.require_float64();
  const Scales scales{decode_scales(scale.request.actual, resources.kernels),
                      decode_scales(scale.request.expected, resources.kernels), block_size};
  const Flat reference(data.request.expected);

  // A scale is not checked if the reference's is NaN, or if its block is all zeros. A scale that is
  // far too small can pass, and the rescaled reference then overflows, so saturated data passes
  // too. Such blocks count as wiped out.
  std::vector<std::uint8_t> checked(scales.actual.size());
  std::int64_t wiped_out = 0;
  for (std::int64_t block = 0; block < std::ssize(checked); ++block) {
    const double chosen = scales.actual[block], wanted = scales.reference[block];
    checked[block] = !std::isnan(wanted);
    if (!checked[block] || chosen == wanted || std::isnan(chosen)) continue;
    const double largest = largest_in_block(reference, scales, block);
    checked[block] = largest > 0;
    wiped_out += chosen < wanted / 2 && largest * wanted / chosen > data.request.actual.format->max;
  }
  const Dims& shape = scale.request.shape;
  scale.request.selectors = {
      {{reinterpret_cast<const std::byte*>(checked.data()), find_format("bool"), false, false,
        shape, c_order_strides(shape, 1)}}};
  // The ULP rule can accept a NaN scale as an overflow. Within(inf) rejects it.
  scale.rule =
      joined_rule(Rule::Join::kAll, {scale.rule, within_rule(INFINITY, std::nullopt, true)});
  if (Result result = scale.run(nullptr, resources); !result.verdict.passed) return result;

  Result result = data.run(&scales, resources);
  if (wiped_out > 0) {
    doubt(result,
          sentence(wiped_out, " of ", checked.size(), " blocks are wiped out by a scale far below ",
                   "the reference's, and pass only because the rescaled reference overflows"),
          options.strict);
  }
  return result;
}

Result verify_pair(const OutputConfig& config, const Inputs& inputs, const Options& options,
                   const Resources& resources) {
  if (!inputs.actual_scale || !inputs.reference_scale) {
    throw InvalidValue(sentence(config.data.name,
                                " is block-scaled, so the result and the reference each need ",
                                "their scales ", config.scale->name, " after the data"));
  }
  check_pairing(config, config.data.shape.value_or(inputs.reference.shape),
                config.scale->shape.value_or(inputs.reference_scale->shape));
  Check data(config.data, inputs.actual, inputs.reference, std::nullopt, true, options);
  Check scale(*config.scale, *inputs.actual_scale, *inputs.reference_scale, std::nullopt, true,
              options);
  if (config.data.mode == "ULP")
    return verify_scaled(data, scale, config.data.block_size, options, resources);
  Result scales = scale.run(nullptr, resources);
  return scales.verdict.passed ? data.run(nullptr, resources) : scales;
}

}  // namespace

Result verify(const OutputConfig& config, const Inputs& inputs, const Options& options,
              const Resources& resources) {
  if (!config.scale && (inputs.actual_scale || inputs.reference_scale)) {
    throw InvalidValue(sentence(
        config.data.name, " has no scale_tensor_name, so it takes one result and one reference"));
  }
  return in_default_fp_mode([&] {
    return config.scale ? verify_pair(config, inputs, options, resources)
                        : verify_single(config.data, inputs, options, resources);
  });
}

std::optional<Dims> packed_shape(const DataType& type, const Dims& shape) {
  if (type.family != Family::kPacked || shape.empty()) return std::nullopt;
  const int bits = type.format().bits, elements = bits == 4 ? 2 : 4;  // Fill whole bytes.
  if (shape.back() % elements != 0) return std::nullopt;
  Dims packed = shape;
  packed.back() = shape.back() / elements * (elements * bits / 8);
  return packed;
}

}  // namespace ulpcheck::tosa
