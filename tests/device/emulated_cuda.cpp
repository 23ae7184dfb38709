// Lets a C++ compiler build the CUDA kernel, and runs its threads in turn on one CPU.
// This finds faults in the kernel's logic where there is no GPU. It says nothing of races or speed.
#include <math.h>
#include <setjmp.h>
#include <ucontext.h>

#include <bit>
#include <cfenv>
#include <cstdint>
#include <cstdlib>
#include <vector>

#define __device__
#define __global__
#define __grid_constant__
#define __shared__ static
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)

struct uint2 {
  unsigned x, y;
};
struct uint4 {
  unsigned x, y, z, w;
};
inline uint2 threadIdx, blockIdx, gridDim;

namespace emulation {

constexpr int kLanes = 32, kStackBytes = 1 << 16;
enum State { kNew, kRunning, kAtBlockBarrier, kFinished };

struct Thread {
  ucontext_t start;
  jmp_buf paused;  // Unlike swapcontext(), a jump makes no system call.
  State state;
  std::vector<char> stack = std::vector<char>(kStackBytes);
};
inline std::vector<Thread> threads;
inline jmp_buf scheduler;
inline std::uint64_t shown[kLanes];

inline void pause(State state) {
  threads[threadIdx.x].state = state;
  if (!_setjmp(threads[threadIdx.x].paused)) _longjmp(scheduler, 1);
}

inline void resume(Thread& thread) {
  if (_setjmp(scheduler)) return;
  if (thread.state == kNew) setcontext(&thread.start);
  _longjmp(thread.paused, 1);
}

// A warp's threads take turns until all have left. On a GPU, one that left alone would hang it.
inline void run_warp(unsigned first) {
  for (State state = kRunning; state == kRunning;) {
    for (threadIdx.x = first; threadIdx.x < first + kLanes; ++threadIdx.x) {
      resume(threads[threadIdx.x]);
      if (threadIdx.x == first) state = threads[first].state;
      if (threads[threadIdx.x].state != state) std::abort();
    }
  }
}

inline void (*body)();

inline void run_block() {
  for (Thread& thread : threads) {
    thread.state = kNew;
    getcontext(&thread.start);
    thread.start.uc_stack = {thread.stack.data(), 0, kStackBytes};
    makecontext(&thread.start, [] { body(), pause(kFinished); }, 0);
  }
  do {
    for (unsigned first = 0; first < threads.size(); first += kLanes) run_warp(first);
  } while (threads[0].state != kFinished);
}

template <typename Read>
auto exchange(std::uint64_t value, Read read) {
  shown[threadIdx.x % kLanes] = value;
  pause(kRunning);
  const auto result = read();
  pause(kRunning);
  return result;
}

template <typename Result, typename Compute>
Result rounded(int direction, Compute compute) {
  std::fesetround(direction);
  const volatile Result result = compute();
  std::fesetround(FE_TONEAREST);
  return result;
}

}  // namespace emulation

inline void __syncwarp() { emulation::pause(emulation::kRunning); }
inline void __threadfence() {}
inline void __syncthreads() { emulation::pause(emulation::kAtBlockBarrier); }

inline unsigned __ballot_sync(unsigned, bool holds) {
  return emulation::exchange(holds, [] {
    unsigned lanes = 0;
    for (int lane = 0; lane < emulation::kLanes; ++lane) lanes |= emulation::shown[lane] << lane;
    return lanes;
  });
}

template <typename Value>
Value __shfl_xor_sync(unsigned, Value value, int distance) {
  return emulation::exchange(std::bit_cast<std::uint64_t>(value), [&] {
    return std::bit_cast<Value>(emulation::shown[threadIdx.x % emulation::kLanes ^ distance]);
  });
}

template <typename Value>
Value __ldg(const Value* address) {
  if (reinterpret_cast<std::uintptr_t>(address) % sizeof(Value)) std::abort();
  return *address;
}

#define ATOMIC(name, result)               \
  template <typename Value>                \
  Value name(Value* address, auto given) { \
    const Value old = *address, x = given; \
    *address = result;                     \
    return old;                            \
  }
ATOMIC(atomicAdd, old + x)
ATOMIC(atomicOr, old | x)
ATOMIC(atomicMax, old < x ? x : old)

#define ROUNDED(Result, direction, value)                                \
  {                                                                      \
    return emulation::rounded<Result>(direction, [&] { return value; }); \
  }
inline float __fsub_ru(volatile float x, float y) ROUNDED(float, FE_UPWARD, x - y);
inline double __dsub_ru(volatile double x, double y) ROUNDED(double, FE_UPWARD, x - y);
inline double __dadd_rd(volatile double x, double y) ROUNDED(double, FE_DOWNWARD, x + y);
inline double __fma_rd(volatile double x, double y, double z)
    ROUNDED(double, FE_DOWNWARD, fma(x, y, z));
inline float __fmaf_rd(volatile float x, float y, float z)
    ROUNDED(float, FE_DOWNWARD, fmaf(x, y, z));
inline double __dmul_rd(volatile double x, double y) ROUNDED(double, FE_DOWNWARD, x* y);
inline float __double2float_rd(volatile double x) ROUNDED(float, FE_DOWNWARD, x);
inline double __ull2double_ru(volatile std::uint64_t x) ROUNDED(double, FE_UPWARD, x);
inline double __ull2double_rn(std::uint64_t x) { return x; }

inline float __uint_as_float(unsigned x) { return std::bit_cast<float>(x); }
inline unsigned __float_as_uint(float x) { return std::bit_cast<unsigned>(x); }
inline unsigned __funnelshift_l(unsigned low, unsigned high, int n) {
  return high << n | low >> (32 - n);
}
inline std::uint64_t __umul64hi(std::uint64_t x, std::uint64_t y) {
  return static_cast<unsigned __int128>(x) * y >> 64;
}
inline int __popc(unsigned x) { return std::popcount(x); }
inline int __clz(unsigned x) { return std::countl_zero(x); }
inline int __ffs(unsigned x) { return __builtin_ffs(x); }

#include KERNEL_SOURCE

extern "C" [[gnu::visibility("default")]] void launch(unsigned blocks, unsigned block_threads,
                                                      void** arguments) {
  static const ulpcheck::cuda::Launch* given;
  given = static_cast<ulpcheck::cuda::Launch*>(arguments[0]);
  emulation::body = [] { ulpcheck::cuda::compare(*given); };
  emulation::threads.resize(block_threads);
  gridDim.x = blocks;
  for (blockIdx.x = blocks; blockIdx.x-- > 0;) emulation::run_block();
}
