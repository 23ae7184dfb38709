// Clears the elements that surely pass and surely raise no maximum, which is nearly all of them.
// cuda/device/tally.cuh judges the others exactly.
//
// Each error here is rounded up and each limit down, so no margin is needed: an error that equals
// its limit is cleared.
#pragma once

#include "cuda/device/directed.cuh"
#include "cuda/device/judge.cuh"

namespace ulpcheck::cuda {

// Whether the maxima and the tolerance used stay as they are. A NaN error or limit raises none.
__forceinline__ bool raises_no_maximum(const Maxima& maxima, const Precision& precision,
                                       const Pair& pair, const Judged& judged) {
  const double error = fabs(scalar(pair.difference)), magnitude = fabs(scalar(pair.expected));
  const double ulp = scalar(ulp_at(precision, magnitude));
  bool raises = (error > maxima.max_abs_error) | (error > __dmul_rd(ulp, maxima.max_ulp_error)) |
                ((error > __dmul_rd(magnitude, maxima.max_rel_error)) & (magnitude != 0));
  if constexpr (kMeasuresTolerance) {
    raises |= judged.passed & (judged.error > __dmul_rd(judged.allowed, maxima.tolerance_used));
  }
  return !raises;
}

// Works for any variant. It runs the exact judge, and saves only the divisions of the maxima.
class GeneralPrefilter {
 public:
  __forceinline__ GeneralPrefilter(const Launch& launch) : launch_(launch) {}
  __forceinline__ void set_maxima(const Maxima& maxima) { maxima_ = maxima; }

  __forceinline__ Sign clears(const Element& element) const {
    const Judged judged = judge(Rule{}, launch_, element);
    const bool is_ordinary =
        raises_no_maximum(maxima_, launch_.precision, pair_of(element), judged);
    return judged.passed & !needs_host(element) & is_ordinary ? kTrue : kFalse;
  }

  __forceinline__ bool clears_special(const Element&) const { return false; }

 private:
  const Launch& launch_;
  Maxima maxima_;
};

// Exact, except for a bound that is wider than `Real`, which is rounded down.
template <typename Real, int kOperand>
__forceinline__ Real value_of(const Element& element) {
  if constexpr (sizeof(Real) == sizeof(double)) {
    return double_of<kOperand>(element);
  } else if constexpr (kFitsFloat32<kOperand>) {
    return float_of<kOperand>(element);
  } else {
    return __double2float_rd(double_of<kOperand>(element));
  }
}

template <typename Real>
struct Distance {
  Real error, magnitude;  // |actual - expected| rounded up, and |expected|.
  Real binade;
  Sign has_zero_reference;
};

// A number of ULPs, as a limit on the error.
template <typename Real>
class UlpLimit {
 public:
  UlpLimit() = default;
  __forceinline__ UlpLimit(const Precision& precision, double ulps)
      : per_binade_(precision.epsilon > 0 ? at_most<Real>(__dmul_rd(ulps, precision.epsilon)) : 0),
        floor_(at_most<Real>(__dmul_rd(ulps, precision.min_ulp))) {}

  __forceinline__ Sign admits(const Distance<Real>& distance, Sign has_floor) const {
    return is_at_most(distance.error, distance.binade, per_binade_) |
           (is_at_most(distance.error, floor_) & has_floor);
  }

  __forceinline__ Real per_binade() const { return per_binade_; }

 private:
  Real per_binade_, floor_;
};

__forceinline__ double share_of(double limit, double share) {
  return kMeasuresTolerance ? __dmul_rd(at_most<double>(limit), share) : limit;
}

// A share, from 0 to 1, of what a rule allows.
template <typename Real, typename Node>
class Allowance;

template <typename Real, int kNumber, Formula kFormula, int kBounds, bool kIsBitwise, bool kWraps>
class Allowance<Real, Single<kNumber, kFormula, kBounds, kIsBitwise, kWraps>> {
 public:
  Allowance() = default;
  __forceinline__ Allowance(const Launch& launch, double share) : share_(at_most<Real>(share)) {
    const RuleParams& given = launch.applied_rules[kNumber].params;
    ulps_ = {launch.precision, share_of(fmin(given.ulps_away, given.ulps_toward), share)};
    // The judge's limit is rounded, and the share of it that an error uses may be a little more.
    if (share < 1 && given.relative > 0) share *= 1 - 0x1p-50;
    relative_ = at_most<Real>(share_of(given.relative, share));
    absolute_ = at_most<Real>(share_of(given.absolute, share));
  }

  // Whether the error, which must be finite, surely passes.
  __forceinline__ Sign admits(const Distance<Real>& distance, const Element& element) const {
    if constexpr (kIsBitwise) {
      return has_same_bits(element) ? kTrue : kFalse;
    } else if constexpr (kFormula == Formula::kUlp) {
      return ulps_.admits(distance, ~distance.has_zero_reference);
    } else if constexpr (kFormula == Formula::kClose) {
      return is_at_most(distance.error,
                        product_plus_down(distance.magnitude, relative_, absolute_));
    } else {
      const Real bound = value_of<Real, kBounds>(element);
      return distance.error <= (kMeasuresTolerance ? product_plus_down(bound, share_, 0) : bound)
                 ? kTrue
                 : kFalse;
    }
  }

  // Whether two equal values, or two NaNs, pass.
  static __forceinline__ bool admits_alike(const Launch& launch, const Element& element,
                                           bool are_nan) {
    return (!are_nan | launch.applied_rules[kNumber].params.equal_nan) &
           (!kIsBitwise || has_same_bits(element));
  }

 private:
  UlpLimit<Real> ulps_;
  Real share_, relative_, absolute_;
};

template <typename Real, bool kNeedsAll, typename First, typename Second>
class Allowance<Real, Joined<kNeedsAll, First, Second>> {
 public:
  Allowance() = default;
  __forceinline__ Allowance(const Launch& launch, double share)
      : first_(launch, share), second_(launch, share) {}

  __forceinline__ Sign admits(const Distance<Real>& distance, const Element& element) const {
    return join(first_.admits(distance, element), second_.admits(distance, element));
  }

  static __forceinline__ bool admits_alike(const Launch& launch, const Element& element,
                                           bool are_nan) {
    return join(Allowance<Real, First>::admits_alike(launch, element, are_nan),
                Allowance<Real, Second>::admits_alike(launch, element, are_nan));
  }

 private:
  static __forceinline__ Sign join(Sign x, Sign y) { return kNeedsAll ? x & y : x | y; }

  Allowance<Real, First> first_;
  Allowance<Real, Second> second_;
};

// For rules that only limit the error, and sides that `Real` holds exactly. Most GPUs are many
// times slower in float64 than in float32.
template <typename Real>
class LimitPrefilter {
 public:
  __forceinline__ LimitPrefilter(const Launch& launch) : launch_(launch), allowance_(launch, 1) {}

  __forceinline__ void set_maxima(const Maxima& maxima) {
    absolute_ = at_most<Real>(maxima.max_abs_error);
    relative_ = at_most<Real>(maxima.max_rel_error);
    ulps_ = {launch_.precision, maxima.max_ulp_error};
    if constexpr (kMeasuresTolerance) allowance_ = {launch_, maxima.tolerance_used};
  }

  // A NaN or an infinity on either side gives an error that is not within the finite `absolute_`.
  __forceinline__ Sign clears(const Element& element) const {
    const Distance<Real> distance = distance_of(element);
    const Sign raises_no_ratio =
        (is_at_most(distance.error, distance.magnitude, relative_) | distance.has_zero_reference) &
        ulps_.admits(distance, kTrue);
    const Sign passes = raises_no_ratio & allowance_.admits(distance, element);
    return (distance.error <= absolute_) & has_valid_bounds(element) ? passes : kFalse;
  }

  // A coarser test of a thread's elements together, in half the instructions. The binade is at
  // most the magnitude, so one factor of it stands for the relative error and the error in ULPs.
  template <int kCount, typename Elements>
  __forceinline__ bool clears_all(const Elements& elements) const {
    const float factor = fmin(relative_, ulps_.per_binade());
    Sign all = kTrue;
    std::uint32_t largest = 0;  // As bits, which put a NaN above any limit.
#pragma unroll
    for (int bit = 0; bit < kCount; ++bit) {
      const Element element = elements[bit];
      const Distance<float> distance = distance_of(element);
      const std::uint32_t error = __float_as_uint(distance.error);
      largest = error > largest ? error : largest;
      all &= is_at_most(distance.error, distance.binade, factor) &
             (has_valid_bounds(element) ? allowance_.admits(distance, element) : kFalse);
    }
    return all >> 31 && __uint_as_float(largest) <= absolute_ && largest >> 31 == 0;
  }

  // Clears equal infinities and NaN pairs. They are rare, so this runs only if clears() fails.
  __forceinline__ bool clears_special(const Element& element) const {
    const Real actual = value_of<Real, kActual>(element);
    const Real expected = value_of<Real, kExpected>(element);
    const bool are_nan = (actual != actual) & (expected != expected);
    return ((actual == expected) | are_nan) & has_valid_bounds(element) &
           Allowance<Real, Rule>::admits_alike(launch_, element, are_nan);
  }

 private:
  static __forceinline__ Distance<Real> distance_of(const Element& element) {
    const Real actual = value_of<Real, kActual>(element);
    const Real expected = value_of<Real, kExpected>(element), magnitude = fabs(expected);
    return {fmax(minus_up(actual, expected), minus_up(expected, actual)), magnitude,
            binade_of(expected), is_at_most(magnitude, magnitude, Real{0.5})};
  }

  static __forceinline__ bool has_valid_bounds(const Element& element) {
    bool are_valid = true;
    for_each_operand([&]<int kOperand>() {
      if constexpr (kOperands[kOperand].role == Role::kBounds) {
        are_valid &= value_of<Real, kOperand>(element) >= 0;
      }
    });
    return are_valid;
  }

  const Launch& launch_;
  Allowance<Real, Rule> allowance_;
  Real absolute_, relative_;
  UlpLimit<Real> ulps_;
};

template <int kBits = kPrefilterBits>
__forceinline__ auto make_prefilter(const Launch& launch) {
  if constexpr (kBits == 0) {
    return GeneralPrefilter(launch);
  } else if constexpr (kBits == 32) {
    return LimitPrefilter<float>(launch);
  } else {
    return LimitPrefilter<double>(launch);
  }
}

}  // namespace ulpcheck::cuda
