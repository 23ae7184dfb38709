// Validates the structs of ulpcheck.h and converts them to the core's types.
#pragma once

#include <algorithm>

#include "include/ulpcheck.h"
#include "model/errors.hpp"
#include "model/rule.hpp"

namespace ulpcheck::capi {

// A copy of a struct that may come from a later header. Fields that this release does not know
// must be zero, since ignoring one could loosen the check.
template <typename Struct>
Struct read_struct(const char* name, const Struct* given) {
  if (!given) throw InvalidValue(sentence(name, " must not be NULL"));
  // When a struct gains fields, the minimum here must stay its size in the first release.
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

// Appends the rule's bounds tensors to `bounds`, in the order that Request::bounds expects.
Rule read_rule(const char* name, const ulpcheck_rule* given, std::vector<Tensor>& bounds);

}  // namespace ulpcheck::capi
