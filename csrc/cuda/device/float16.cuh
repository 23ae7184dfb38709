// float16 to float in PTX, because __half2float needs cuda_fp16.h, which users may lack.
#pragma once

namespace ulpcheck::cuda {

inline float float16_value(unsigned short code) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(code));
  return value;
}

}  // namespace ulpcheck::cuda
