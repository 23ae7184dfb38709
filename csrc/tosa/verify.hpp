// Verifies one output of a TOSA test. Every front end comes through here.
#pragma once

#include <optional>
#include <string>

#include "engine/compare.hpp"
#include "result/verdict.hpp"
#include "tosa/config.hpp"

namespace ulpcheck::tosa {

// The configuration decides how elements are read, so Tensor::format gives only their width. The
// exception is a float output's reference and bounds, which are read in their own float format.
struct Inputs {
  Tensor actual;  // FP4 and FP6 may be packed, which shows in a shorter last axis.
  Tensor reference;
  std::optional<Tensor> bounds;
  std::optional<Tensor> actual_scale, reference_scale;
};

struct Result {
  TensorConfig config;      // Of the data tensor, or of the scale tensor if that failed.
  Tensor actual, expected;  // Only type and shape are valid: `data` may dangle.
  Tally tally;
  Verdict verdict;
  std::string reason;   // For a failure that the tally does not show.
  std::string warning;  // For a pass that proves little.
};

struct Options {
  bool strict = false;  // Fail what TOSA passes by a far too small scale or a vacuous bound.
  bool measures_tolerance_used = false;
};

// Throws InvalidValue or InvalidType for invalid arguments. A non-compliant result does not throw.
Result verify(const OutputConfig& config, const Inputs& inputs, const Options& options,
              const Resources& resources);

// The shape in bytes of a bit-packed FP4 or FP6 tensor, or nullopt if it cannot be packed.
std::optional<Dims> packed_shape(const DataType& type, const Dims& shape);

}  // namespace ulpcheck::tosa
