// Makes results independent of the caller's floating-point mode.
#pragma once

#include <cstdint>

#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__
#error "ulpcheck needs IEEE arithmetic: build without -ffast-math and -ffinite-math-only"
#endif

namespace ulpcheck {
namespace detail {

// While this lives, its thread rounds to nearest, keeps subnormals and traps nothing.
class DefaultFpMode {
 public:
  DefaultFpMode() : saved_(read()) { write(kDefault); }
  ~DefaultFpMode() { write(saved_); }
  DefaultFpMode(const DefaultFpMode&) = delete;
  DefaultFpMode& operator=(const DefaultFpMode&) = delete;

 private:
#if defined(__x86_64__)
  using Mode = std::uint32_t;
  static constexpr Mode kDefault = 0x1f80;
  static Mode read() {
    Mode mode;
    asm volatile("stmxcsr %0" : "=m"(mode) : : "memory");
    return mode;
  }
  static void write(Mode mode) { asm volatile("ldmxcsr %0" : : "m"(mode) : "memory"); }
#elif defined(__aarch64__)
  using Mode = std::uint64_t;
  static constexpr Mode kDefault = 0;
  static Mode read() {
    Mode mode;
    asm volatile("mrs %0, fpcr" : "=r"(mode) : : "memory");
    return mode;
  }
  static void write(Mode mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#else
#error "ulpcheck supports x86-64 and AArch64"
#endif

  Mode saved_;
};

}  // namespace detail

// Calls `function` under DefaultFpMode. A compiler may move arithmetic across a change of mode
// within one function, but not out of a call through a volatile pointer.
template <typename Function>
decltype(auto) in_default_fp_mode(Function function) {
  const detail::DefaultFpMode mode;
  const auto call = [](Function& hidden) -> decltype(auto) { return hidden(); };
  decltype(function()) (*volatile opaque_call)(Function&) = call;
  return opaque_call(function);
}

}  // namespace ulpcheck
