// Imitates rounding errors in a float64 run of a reference, and measures where they lead.
#pragma once

#include "kernels/floats.hpp"

namespace ulpcheck {
namespace {

// The bits that a value's format keeps.
inline Bits step_of(const Noise& noise, Doubles x) {
  return bits_of(x) & ~std::uint64_t{} << noise.dropped_bits;
}

// The error of rounding to a grid that the key shifts, from -1 to 1. So values that are equal, or
// far less than a ULP apart, err alike. Each step of the grid has its own shift.
inline Doubles draw(const Noise& noise, Doubles magnitude) {
  const Bits step = step_of(noise, magnitude);
  const Bits halves = Bits(UnsignedWords(step >> noise.dropped_bits ^ noise.key) * 0x9e3779b1);
  const auto folded = UnsignedWords(halves ^ halves << 32);
  const Bits shift = Bits((folded ^ folded >> 15) * 0x85ebca6b);
  const Bits place = ((bits_of(magnitude) ^ step) << (-noise.dropped_bits & 63)) + shift;
  return 3.0 - with_bits(place >> 12 | bits_of(2.0));
}

// |ilog2(x)|, for a normal x above zero.
inline Doubles binades_from_one(Doubles x) {
  return abs(with_bits(bits_of(x) >> 52 | bits_of(0x1p52)) - (0x1p52 + 1023));
}

inline void prefetch_next(const double* x) { prefetch_at(x, kBlockLanes * sizeof *x); }

// Each step is a loop of its own, as one loop would need more registers than there are.
void perturb_block(const Noise& given, double* values, const double* scales, int words) {
  const Noise noise = given;
  alignas(64) double draws[kBlockLanes], reaches[kBlockLanes];
  const auto for_each_size = [&](auto visit) __attribute__((always_inline)) {
    for_each_vector(words, [&](int lane) { visit(lane, abs(load(values + lane))); });
  };
  for_each_size([&](int lane, Doubles size) {
    if (scales) prefetch_next(scales + lane);
    store(draws + lane, draw(noise, size));
  });
  for_each_size([&](int lane, Doubles size) {
    const Mask is_exact = equal(with_bits(step_of(noise, size)), size);
    const Doubles half_ulp = max(binade(size) * (noise.epsilon / 2), noise.min_ulp / 2);
    Doubles relative = noise.relative;
    if (noise.per_binade > 0) relative = relative + noise.per_binade * binades_from_one(size);
    const Doubles reach = select(is_exact, 0.0, half_ulp) + size * relative;
    store(reaches + lane, select(size < noise.lost_below, 0.0, reach));
  });
  if (noise.absolute > 0) {
    for_each_size([&](int lane, Doubles size) {
      Doubles added = scales ? abs(load(scales + lane)) * noise.absolute : noise.absolute;
      if (noise.spares_whole_numbers) {
        added = select(equal(size + 0x1p52 - 0x1p52, size) & (size < 0x1p24), 0.0, added);
      }
      store(reaches + lane, load(reaches + lane) + added);
    });
  }
  const Doubles loss = draw(noise, 1.0);  // What underflows is lost in every element alike.
  for_each_size([&](int lane, Doubles size) {
    prefetch_next(values + lane);
    const Doubles value = load(values + lane), lost = select(size < noise.lost_below, loss, 0.0);
    Doubles moved = (size + size * lost) + load(reaches + lane) * load(draws + lane);
    if (!scales) moved = abs(moved);  // Only a sum that cancels can change its sign.
    store(values + lane, select(size <= DBL_MAX, negate_by(moved, value), value));
  });
}

void perturb(const Noise& noise, double* values, const double* scales, int words) {
  constexpr int kAtOnce = 4;
  for (int word = 0; word < words; word += kAtOnce) {
    const long at = long{word} * kWordLanes;
    perturb_block(noise, values + at, scales ? scales + at : nullptr,
                  words - word < kAtOnce ? words - word : kAtOnce);
  }
}

// 1 / sqrt(x) within 0.2%, the same on every CPU: Newton's step from a halved exponent.
inline Doubles rough_reciprocal_root(Doubles x) {
  const Doubles guess = with_bits(0x5fe6eb50c7b537a9 - (bits_of(x) >> 1));
  return guess * (1.5 - 0.5 * (x * guess * guess));
}

void add_run(const NoisyRun& given, int words, double* products, double* weights) {
  const NoisyRun run = given;
  const Doubles root_of_number = sqrt(Doubles(run.number));
  for_each_vector(words, [&](int lane) {
    prefetch_next(run.exact + lane), prefetch_next(run.noisy + lane);
    prefetch_next(run.squares + lane);
    const Doubles exact = load(run.exact + lane);
    const Doubles error = select(is_finite(exact), load(run.noisy + lane) - exact, 0.0);
    const Doubles squares = min(load(run.squares + lane) + error * error, kInfinity);
    store(run.squares + lane, squares);
    if (!run.last) return;
    prefetch_next(run.last + lane);
    const Mask varies = (squares > 0.0) & is_finite(squares);
    const Doubles scaled =
        select(varies, error * root_of_number * rough_reciprocal_root(squares), 0.0);
    store(products + lane, scaled * load(run.last + lane));
    store(weights + lane, select(varies, 1.0, 0.0));
    store(run.last + lane, scaled);
  });
}

}  // namespace
}  // namespace ulpcheck
