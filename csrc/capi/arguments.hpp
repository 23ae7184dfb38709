// Turns the structs of ulpcheck.h into the core's, trusting nothing in them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "core/errors.hpp"
#include "core/rule.hpp"
#include "include/ulpcheck.h"

namespace ulpcheck::capi {

// A copy of a struct that may come from a later header. Fields that this release does not know
// must be zero, since ignoring one could loosen the check.
template <typename Struct>
Struct read_struct(const char* name, const Struct* given) {
  if (!given) throw InvalidValue(sentence(name, " must not be NULL"));
  // Once a struct grows, the least size becomes that of its first release.
  if (given->struct_size < sizeof(Struct) || given->struct_size > 4096) {
    throw InvalidValue(sentence(name, " has struct_size ", given->struct_size, ", but needs ",
                                sizeof(Struct), "; start from ULPCHECK_INIT"));
  }
  const auto* bytes = reinterpret_cast<const unsigned char*>(given);
  if (std::any_of(bytes + sizeof(Struct), bytes + given->struct_size,
                  [](int byte) { return byte != 0; })) {
    throw InvalidValue(
        sentence(name, " uses fields of a later release of ulpcheck; upgrade the library"));
  }
  return *given;
}

const Format& read_format(const char* name, const char* dtype);
Tensor read_tensor(const char* name, const ulpcheck_tensor* given);
Rule read_rule(const char* name, const ulpcheck_rule* given);

// How many of `checked` elements may fail.
std::int64_t read_budget(const ulpcheck_options& options, std::int64_t checked);

}  // namespace ulpcheck::capi
