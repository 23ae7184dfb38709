// Verifies one output of a TOSA test. Every front end comes through here.
#pragma once

#include <optional>
#include <string>

#include "engine/compare.hpp"
#include "result/verdict.hpp"
#include "tosa/config.hpp"

namespace ulpcheck::tosa {

// The formats of these tensors give only the width of an element, as the configuration decides how
// to read them. The exception is the reference and bounds of a float, which may be any float.
struct Inputs {
  Tensor actual;  // FP4 and FP6 may be packed, which shows in a shorter last axis.
  Tensor reference;
  std::optional<Tensor> bounds;
  std::optional<Tensor> actual_scale, reference_scale;
};

struct Result {
  TensorConfig config;      // Of the tensor described: the scales, if those fail.
  Tensor actual, expected;  // For their types and shape alone: the data may be gone.
  Tally tally;
  Verdict verdict;
  std::string reason;   // For a failure that the tally does not show.
  std::string warning;  // For a pass that proves little.
};

struct Options {
  bool strict = false;  // Fail wiped-out blocks and vacuous products, which TOSA passes.
  bool measures_tolerance_used = false;
};

// Throws InvalidValue or InvalidType for a wrong call, which is no fault of the implementation.
Result verify(const OutputConfig& config, const Inputs& inputs, const Options& options,
              const Resources& resources);

// The shape in which a tensor of this type and shape is packed, if it can be.
std::optional<Dims> packed_shape(const DataType& type, const Dims& shape);

}  // namespace ulpcheck::tosa
