// TOSA's data types, and how each is stored.
#pragma once

#include <string_view>

#include "model/format.hpp"

namespace ulpcheck::tosa {

// Decides which modes a type has.
enum class Family {
  kFloat,       // FP32, FP16, BF16 and FP8: every mode for floats.
  kPacked,      // FP6 and FP4: EXACT and ULP.
  kPairedOnly,  // MXINT8 and FP8UE8M0: EXACT, and ULP within a block-scaled pair.
  kRescalable,  // INT8, INT16 and INT32: EXACT and RESCALE_INEXACT.
  kExactOnly,
};

struct DataType {
  std::string_view name;
  int c_enum;  // In Arm's tosa_datatype_t.
  std::string_view format_name;
  Family family;
  std::string_view npy_kinds;  // The values of NumPy's dtype.kind that a result file may have.

  const Format& format() const { return *find_format(format_name); }
  bool has_float64_reference() const { return is_float(format()); }
  const Format& reference_format() const {
    return has_float64_reference() ? *find_format("float64") : format();
  }
};

// Throws InvalidValue for an unknown name.
const DataType& data_type_named(std::string_view name);

}  // namespace ulpcheck::tosa
