// The exact verdict of one element. The arithmetic of each rule is that of kernels/rules.hpp.
#pragma once

#include "cuda/device/operands.cuh"
#include "kernels/rules.hpp"

namespace ulpcheck::cuda {

__forceinline__ double scalar(Doubles x) { return x.raw.lane; }

constexpr bool kBothIntegers = kIsInteger<kActual> && kIsInteger<kExpected>;

// Whether the host must redo the check: to report an invalid bound, or to subtract in 128 bits.
__forceinline__ bool needs_host(const Element& element) {
  bool needs = false;
  for_each_operand([&]<int kOperand>() {
    constexpr Operand kRead = kOperands[kOperand];
    const double value = double_of<kOperand>(element);
    if constexpr (kRead.role == Role::kBounds) {
      needs |= value < 0 || (value != value && !is_nan(double_of<kExpected>(element)).raw);
    } else if constexpr (kRead.role == Role::kSide && kIsInteger<kOperand> && !kSameType) {
      if constexpr (!kBothIntegers && kRead.bytes == 8) needs |= fabs(value) >= 0x1p53;
      if constexpr (kBothIntegers && kIsUint64<kOperand>) needs |= value >= 0x1p63;
    }
  });
  return needs;
}

// The exact difference of two integers, or their circular distance modulo a non-zero `period`.
template <typename = void>
__forceinline__ Pair integer_pair(const Element& element, std::uint64_t period) {
  const std::int64_t actual = integer_of<kActual>(element);
  const std::int64_t expected = integer_of<kExpected>(element);
  const std::uint64_t x = actual, y = expected;
  const bool is_below = kIsUint64<kActual> && kSameType ? x < y : actual < expected;
  std::uint64_t distance = is_below ? y - x : x - y;
  if (period) {
    distance %= period;
    if (period - distance < distance) distance = period - distance;
  }
  const double nearest = __ull2double_rn(distance), outward = __ull2double_ru(distance);
  return {double_of<kActual>(element), double_of<kExpected>(element), is_below ? -nearest : nearest,
          is_below ? -outward : outward};
}

__forceinline__ Pair pair_of(const Element& element) {
  if constexpr (kBothIntegers &&
                (kOperands[kActual].bytes == 8 || kOperands[kExpected].bytes == 8)) {
    return integer_pair(element, 0);
  }
  const double actual = double_of<kActual>(element), expected = double_of<kExpected>(element);
  return {actual, expected, actual - expected, actual - expected};
}

__forceinline__ bool has_same_bits(const Element& element) {
  return kSameType && element.codes[kActual] == element.codes[kExpected];
}

struct Judged {
  bool passed;
  bool passed_if_flushing;
  double error, allowed;
};

template <int kNumber, Formula kFormula, int kBounds, bool kIsBitwise, bool kWraps>
__forceinline__ Judged judge(Single<kNumber, kFormula, kBounds, kIsBitwise, kWraps>,
                             const Launch& launch, const Element& element) {
  const Pair pair = kWraps ? integer_pair(element, launch.periods[kNumber]) : pair_of(element);
  double bound = 0;
  if constexpr (reads_bounds(kFormula)) bound = double_of<kBounds>(element);
  const LaneVerdict verdict = judge_general<kFormula>(launch.applied_rules[kNumber], pair, bound);
  const bool passed = verdict.passed.raw && (!kIsBitwise || has_same_bits(element));
  return {passed, passed || verdict.flushed.raw, scalar(abs(pair.difference)),
          scalar(verdict.allowed)};
}

__forceinline__ bool does_worse(const Judged& x, const Judged& y) {
  if (x.passed != y.passed) return y.passed;
  return is_wider_miss(x.error, x.allowed, y.error, y.allowed).raw;
}

// The error and allowance are those of the member that decides, as in Evaluator::join.
template <bool kNeedsAll, typename First, typename Second>
__forceinline__ Judged judge(Joined<kNeedsAll, First, Second>, const Launch& launch,
                             const Element& element) {
  const Judged x = judge(First{}, launch, element), y = judge(Second{}, launch, element);
  const bool second_decides = kNeedsAll ? does_worse(y, x) : does_worse(x, y);
  const auto join = [](bool p, bool q) { return kNeedsAll ? p && q : p || q; };
  return {join(x.passed, y.passed), join(x.passed_if_flushing, y.passed_if_flushing),
          second_decides ? y.error : x.error, second_decides ? y.allowed : x.allowed};
}

}  // namespace ulpcheck::cuda
