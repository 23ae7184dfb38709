// tvf_verify_data: the C entry point of Arm's verifier library.
#include <cstdio>
#include <exception>

#include "model/errors.hpp"
#include "platform/cpu_allowance.hpp"
#include "platform/isa.hpp"
#include "tosa/diagnostics.hpp"
#include "tosa/verify.hpp"

namespace ulpcheck::tosa {

// The layout of Arm's tosa_tensor_t.
struct ArmTensor {
  const char* name;
  const std::int32_t* shape;
  std::int32_t rank;
  int data_type;
  const std::byte* data;
  std::size_t size;  // In bytes.
};

namespace {

constexpr int kFloat64Enum = 99;

Tensor borrow(const char* role, const ArmTensor& source, const Format& format) {
  if (source.rank < 0 || (source.rank > 0 && !source.shape)) {
    throw InvalidValue(sentence(role, " has num_dims ", source.rank, " and no shape to match"));
  }
  const Dims shape(source.shape, source.shape + source.rank);
  const std::optional<std::int64_t> needed = size_in_bytes(shape, format.bytes);
  const std::size_t size = source.data ? source.size : 0;
  if (!needed || size < static_cast<std::size_t>(*needed)) {
    throw InvalidValue(sentence(role, " has a size of ", size,
                                " bytes, which does not hold the shape ", to_text(shape), " of ",
                                format.name));
  }
  return {source.data, &format, false, false, shape, c_order_strides(shape, format.bytes)};
}

Result verify_tensors(const ArmTensor* reference, const ArmTensor* bounds, const ArmTensor* result,
                      const char* json) {
  if (!reference || !result || !json || !reference->name) {
    throw InvalidValue("ref, its name, imp and config_json must not be null");
  }
  OutputConfig config = parse_config(json, reference->name);
  config.data.shape.reset();  // The tensors' own shapes override the configuration's.

  // Unlike its executable, Arm's library compares booleans as bytes, so 1 differs from 2.
  DataType type = *config.data.type;
  if (type.name == "BOOL") type.format_name = "uint8";
  config.data.type = &type;

  const auto require_type = [&](const char* role, const ArmTensor& tensor, int needed) {
    if (tensor.data_type == needed) return;
    throw InvalidType(sentence(role, " has data_type ", tensor.data_type, ", but ", type.name,
                               " needs ", needed));
  };
  const Format& wide = type.reference_format();
  require_type("imp", *result, type.c_enum);
  if (type.has_float64_reference()) require_type("ref", *reference, kFloat64Enum);

  Inputs inputs{borrow("imp", *result, type.format()), borrow("ref", *reference, wide), {}, {}, {}};
  if (bounds) inputs.bounds = borrow("ref_bnd", *bounds, wide);
  if (inputs.actual.shape != inputs.reference.shape) {  // This API takes no packed data.
    throw InvalidValue(sentence("imp has shape ", to_text(inputs.actual.shape), ", but ref has ",
                                to_text(inputs.reference.shape)));
  }
  Result verified = verify(config, inputs, {}, {select_kernels(), threads_from_environment(), {}});
  verified.config.type = &data_type_named(type.name);  // It pointed to the local `type`.
  return verified;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] bool tvf_verify_data(const ArmTensor* ref,
                                                               const ArmTensor* ref_bnd,
                                                               const ArmTensor* imp,
                                                               const char* config_json) {
  try {
    try {
      const Result result = verify_tensors(ref, ref_bnd, imp, config_json);
      std::fputs(diagnostics(result).c_str(), stderr);
      return result.verdict.passed;
    } catch (const std::exception& error) {
      std::fprintf(stderr, "tvf_verify_data: %s\n", printable(error.what()).c_str());
    }
  } catch (const std::bad_alloc&) {
    std::fputs("tvf_verify_data: out of memory\n", stderr);
  }
  return false;
}

}  // namespace ulpcheck::tosa
