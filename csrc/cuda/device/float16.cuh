// The one conversion that has no intrinsic without CUDA's own headers, which users may lack.
#pragma once

namespace ulpcheck::cuda {

inline float float16_value(unsigned short code) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(code));
  return value;
}

}  // namespace ulpcheck::cuda
