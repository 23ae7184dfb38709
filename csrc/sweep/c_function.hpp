// Calls a C function of scalars on each element of arrays.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ulpcheck::sweep {

// The integers carry the bits of a narrow float.
enum class CType { kUint8, kUint16, kFloat, kDouble };

// True if the dynamic linker knows the address as that of a variable.
bool is_data(std::uintptr_t address);

int size_of(CType type);

struct CFunction {
  std::uintptr_t address;
  CType takes, returns;  // All arguments have one type.
};

// `second` is null for a function of one argument.
void call_each(const CFunction& function, const std::byte* first, const std::byte* second,
               std::int64_t count, std::byte* results);

}  // namespace ulpcheck::sweep
