// Verifies an output whose descriptor and tensors are in files.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tosa/verify.hpp"

namespace ulpcheck::tosa {

// Each list of paths is [data], or [data, scales] for a block-scaled output.
struct Files {
  std::string descriptor;
  std::optional<std::string> output_name;
  std::vector<std::string> results, references, bounds;
};

// A result of the wrong type or shape fails. Anything else that is wrong with the files throws
// InvalidValue or InvalidType.
Result verify_files(const Files& files, const Options& options, const Resources& resources);

}  // namespace ulpcheck::tosa
