#include "tosa/diagnostics.hpp"

#include "model/errors.hpp"
#include "result/message.hpp"

namespace ulpcheck::tosa {

std::string printable(std::string_view text) {
  std::string escaped;
  for (const unsigned char byte : text) {
    if (byte >= ' ' && byte <= '~') {
      escaped += static_cast<char>(byte);
    } else {
      escaped += {'\\', 'x', "0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 15]};
    }
  }
  return escaped;
}

std::string diagnostics(const Result& result) {
  const TensorConfig& config = result.config;
  const std::string subject =
      printable(sentence(config.name, " (", config.type->name, ", ", config.mode, "): "));
  if (result.verdict.passed)
    return result.warning.empty() ? "" : "warning: " + subject + result.warning + "\n";
  if (!result.reason.empty()) return subject + printable(result.reason) + "\n";
  return subject + describe(result.tally, result.verdict) + "\n";
}

}  // namespace ulpcheck::tosa
