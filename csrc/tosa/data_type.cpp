#include "tosa/data_type.hpp"

#include "model/errors.hpp"

namespace ulpcheck::tosa {
namespace {

using enum Family;

// Arm's tools write the first of the npy_kinds. NumPy saves ml_dtypes arrays as V or f.
// clang-format off
constexpr DataType kDataTypes[] = {
    {"FP32",      3, "float32",        kFloat,      "f"},
    {"FP16",      2, "float16",        kFloat,      "f"},
    {"BF16",      0, "bfloat16",       kFloat,      "V"},
    {"FP8E4M3",  12, "float8_e4m3fn",  kFloat,      "V"},
    {"FP8E5M2",  13, "float8_e5m2",    kFloat,      "ufV"},
    {"FP6E2M3",  15, "float6_e2m3fn",  kPacked,     "uV"},
    {"FP6E3M2",  16, "float6_e3m2fn",  kPacked,     "uV"},
    {"FP4E2M1",  17, "float4_e2m1fn",  kPacked,     "uV"},
    {"FP8UE8M0", 18, "float8_e8m0fnu", kPairedOnly, "V"},
    {"MXINT8",   19, "mxint8",         kPairedOnly, "ui"},
    {"BOOL",      1, "bool",           kExactOnly,  "b"},
    {"INT4",      7, "int8",           kExactOnly,  "iu"},
    {"INT8",      8, "int8",           kRescalable, "iu"},
    {"INT16",     4, "int16",          kRescalable, "iu"},
    {"INT32",     5, "int32",          kRescalable, "i"},
    {"INT48",     6, "int64",          kExactOnly,  "i"},
    {"INT64",    14, "int64",          kExactOnly,  "i"},
    {"SHAPE",    11, "int64",          kExactOnly,  "i"},
};
// clang-format on

}  // namespace

const DataType& data_type_named(std::string_view name) {
  std::string names;
  for (const DataType& type : kDataTypes) {
    if (type.name == name) return type;
    names += sentence(names.empty() ? "" : ", ", type.name);
  }
  throw InvalidValue(sentence("data_type is '", name, "', but must be one of ", names));
}

}  // namespace ulpcheck::tosa
