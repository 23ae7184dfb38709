// The exceptions for input that cannot be checked, and helpers for their messages.
#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

#include "model/tensor.hpp"

namespace ulpcheck {

struct InvalidValue : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

struct InvalidType : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

template <typename... Pieces>
std::string sentence(const Pieces&... pieces) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  (text << ... << pieces);
  return text.str();
}

// "(2, 3)", "(2,)" or "()".
inline std::string to_text(const Dims& dims) {
  std::string text;
  for (const std::int64_t dim : dims) text += (text.empty() ? "" : ", ") + std::to_string(dim);
  return "(" + text + (dims.size() == 1 ? ",)" : ")");
}

}  // namespace ulpcheck
