// Fuzzes the native verifier's two parsers with libFuzzer. An input that starts like a .npy file
// goes to that reader, and any other is a configuration. What is read is then used.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <string>

#include "engine/compare.hpp"
#include "model/errors.hpp"
#include "platform/isa.hpp"
#include "tosa/diagnostics.hpp"
#include "tosa/npy.hpp"
#include "tosa/verify.hpp"

namespace ulpcheck::tosa {
namespace {

void use_npy(std::string_view data, const Resources& resources) {
  static const int descriptor = memfd_create("input", 0);
  if (ftruncate(descriptor, 0) != 0 || pwrite(descriptor, data.data(), data.size(), 0) < 0) abort();
  const NpyFile file("/proc/self/fd/" + std::to_string(descriptor));
  const Format* format = find_format("uint" + std::to_string(8 * file.element_bytes));
  if (!format) return;
  const Rule rule = exact_rule(false, true);
  Request request;
  request.shape = file.shape;
  request.actual = request.expected = file.view_as(*format);
  request.rule = &rule;
  if (compare(request, resources).mismatches) abort();
}

void use_config(std::string_view json, const Resources& resources) {
  static const double values[64] = {1, 2, 0.5, -3};
  const OutputConfig config = parse_config(json, std::nullopt);
  const auto view = [](const Format& format, std::int64_t columns) {
    const Dims strides{columns * format.bytes, format.bytes};
    return Tensor{
        reinterpret_cast<const std::byte*>(values), &format, false, false, {2, columns}, strides};
  };
  const Format &wide = formats()[0], &own = config.data.type->format();
  Inputs inputs{view(own, 32), view(is_float(own) ? wide : own, 32), view(wide, 32), {}, {}};
  if (config.scale) {
    inputs.actual_scale = view(config.scale->type->format(), 1);
    inputs.reference_scale = view(wide, 1);
  }
  diagnostics(verify(config, inputs, {}, resources));
}

}  // namespace
}  // namespace ulpcheck::tosa

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  using namespace ulpcheck;
  const std::string_view data(reinterpret_cast<const char*>(bytes), size);
  try {
    (data.starts_with('\x93') ? tosa::use_npy : tosa::use_config)(data, {select_kernels(), 1, {}});
  } catch (const InvalidValue&) {
  } catch (const InvalidType&) {
  }
  return 0;
}
