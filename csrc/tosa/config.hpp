// Parses the compliance settings of one output from TOSA's JSON.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "model/parameters.hpp"
#include "model/tensor.hpp"
#include "tosa/data_type.hpp"

namespace ulpcheck::tosa {

struct TensorConfig {
  std::string name;
  std::string mode;
  const DataType* type = nullptr;
  std::optional<Dims> shape;
  std::int64_t block_size = 0;

  // From the *_info objects.
  double ulp = 0, ulp_lower = 0;
  double lower_bound = 0, normal_divisor = 1;
  double ksb = 0;
  std::int64_t s = 0;
  bool unsigned_data = false;
  TosaParameters parameters;
};

struct OutputConfig {
  TensorConfig data;
  std::optional<TensorConfig> scale;  // If the output is block-scaled.
};

// `json` is a whole test descriptor, its compliance object, or the entry of one tensor. `name` may
// be left out if there is only one output. Throws InvalidValue, naming the field at fault.
OutputConfig parse_config(std::string_view json, const std::optional<std::string>& name);

}  // namespace ulpcheck::tosa
