#include "tosa/files.hpp"

#include <deque>

#include "model/errors.hpp"
#include "tosa/modes.hpp"
#include "tosa/npy.hpp"

namespace ulpcheck::tosa {
namespace {

void require_usable_shape(const TensorConfig& config) {
  if (!config.shape)
    throw InvalidValue(sentence("the field shape of ", config.name, " is missing"));
  if (config.type->family == Family::kPacked && !packed_shape(*config.type, *config.shape)) {
    throw InvalidValue(sentence("the shape of ", config.name, " is ", to_text(*config.shape),
                                ", but the last axis of ", config.type->name,
                                " must fill whole bytes"));
  }
}

OutputConfig read_config(const Files& files) {
  const std::string json = read_file(files.descriptor);
  try {
    const OutputConfig config = parse_config(json, files.output_name);
    require_usable_shape(config.data);
    if (config.scale) require_usable_shape(*config.scale);
    return config;
  } catch (const InvalidValue& error) {
    throw InvalidValue(sentence(files.descriptor, ": ", error.what()));
  }
}

void require_counts(const Files& files, const OutputConfig& config) {
  const std::size_t needed = config.scale ? 2 : 1;
  const char* what = config.scale ? "two files, the data and then its scales," : "one file";
  const auto require = [&](bool holds, const char* flag, std::size_t given) {
    if (!holds)
      throw InvalidValue(
          sentence(flag, " must name ", what, " for ", config.data.name, ", but names ", given));
  };
  require(files.results.size() == needed, "--imp_result_file", files.results.size());
  require(files.references.size() == needed, "--ref_result_file", files.references.size());
  require(files.bounds.empty() || files.bounds.size() == needed, "--bnd_result_file",
          files.bounds.size());
}

// Why the file's type or shape does not match the configuration, or "" if both do.
std::string misfit(const NpyFile& file, const TensorConfig& config, bool is_result) {
  const DataType& type = *config.type;
  const std::string_view kinds = !is_result && type.has_float64_reference() ? "f" : type.npy_kinds;
  const int bytes = (is_result ? type.format() : type.reference_format()).bytes;
  if (file.element_bytes != bytes || kinds.find(file.kind) == std::string_view::npos) {
    return sentence(" has the type '", file.descr, "', but should have '", bytes > 1 ? "<" : "|",
                    kinds[0], bytes, "' for ", type.name);
  }
  // Only uint8 files are bit-packed. An ml_dtypes array has one value per byte.
  const bool packed = is_result && type.family == Family::kPacked && file.kind == 'u';
  const Dims needed = packed ? *packed_shape(type, *config.shape) : *config.shape;
  if (file.shape == needed) return "";
  return sentence(" has shape ", to_text(file.shape), ", but should have ", to_text(needed),
                  packed ? " when packed" : "");
}

}  // namespace

Result verify_files(const Files& files, const Options& options, const Resources& resources) {
  const OutputConfig config = read_config(files);
  require_counts(files, config);

  std::deque<NpyFile> held;
  const auto load_beside = [&](const std::string& path, const TensorConfig& part) {
    const NpyFile& file = held.emplace_back(path);
    if (const std::string wrong = misfit(file, part, false); !wrong.empty())
      throw InvalidValue(path + wrong);
    return file.view_as(part.type->reference_format());
  };
  Inputs inputs;
  inputs.reference = load_beside(files.references[0], config.data);
  if (config.scale) inputs.reference_scale = load_beside(files.references[1], *config.scale);
  if (!files.bounds.empty()) inputs.bounds = load_beside(files.bounds[0], config.data);
  // Throws for a bad mode or missing bounds, which must not be reported as a failed result.
  rule_for(config.data, inputs.bounds.has_value(), config.scale.has_value());

  for (std::size_t i = 0; i < files.results.size(); ++i) {
    const TensorConfig& part = i == 0 ? config.data : *config.scale;
    const NpyFile& file = held.emplace_back(files.results[i]);
    const Tensor tensor = file.view_as(part.type->format());
    if (const std::string wrong = misfit(file, part, true); !wrong.empty()) {
      return {part, tensor, i == 0 ? inputs.reference : *inputs.reference_scale,
              {},   {},     files.results[i] + wrong,
              {}};
    }
    (i == 0 ? inputs.actual : inputs.actual_scale.emplace()) = tensor;
  }
  return verify(config, inputs, options, resources);
}

}  // namespace ulpcheck::tosa
