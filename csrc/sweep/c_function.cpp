#include "sweep/c_function.hpp"

#include <dlfcn.h>

#ifdef __GLIBC__
#include <link.h>
#endif

namespace ulpcheck::sweep {
namespace {

template <typename Visit>
auto with_type(CType type, Visit visit) {
  if (type == CType::kUint8) return visit(std::uint8_t{});
  if (type == CType::kUint16) return visit(std::uint16_t{});
  return type == CType::kFloat ? visit(float{}) : visit(double{});
}

}  // namespace

bool is_data([[maybe_unused]] std::uintptr_t address) {
#ifdef __GLIBC__
  Dl_info library;
  void* symbol = nullptr;
  dladdr1(reinterpret_cast<void*>(address), &library, &symbol, RTLD_DL_SYMENT);
  return symbol && ELF64_ST_TYPE(static_cast<ElfW(Sym)*>(symbol)->st_info) == STT_OBJECT;
#else
  return false;
#endif
}

int size_of(CType type) {
  return with_type(type, [](auto value) -> int { return sizeof value; });
}

void call_each(const CFunction& function, const std::byte* first, const std::byte* second,
               std::int64_t count, std::byte* results) {
  with_type(function.takes, [&]<typename Argument>(Argument) {
    with_type(function.returns, [&]<typename Result>(Result) {
      const auto* x = reinterpret_cast<const Argument*>(first);
      const auto* y = reinterpret_cast<const Argument*>(second);
      auto* out = reinterpret_cast<Result*>(results);
      if (y) {
        const auto call = reinterpret_cast<Result (*)(Argument, Argument)>(function.address);
        for (const Result* end = out + count; out != end;) *out++ = call(*x++, *y++);
      } else {
        const auto call = reinterpret_cast<Result (*)(Argument)>(function.address);
        for (const Result* end = out + count; out != end;) *out++ = call(*x++);
      }
    });
  });
}

}  // namespace ulpcheck::sweep
