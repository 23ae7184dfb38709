// Imitates rounding errors in a float64 run of a reference, and measures where they lead.
#pragma once

#include "kernels/blocks.hpp"

namespace ulpcheck {
namespace {

// The error of rounding to a grid that the key shifts, from -1 to 1. So values that are equal, or
// far less than a ULP apart, err alike. Each step of the grid has its own shift.
inline Doubles draw(const Noise& noise, Doubles magnitude) {
  Bits shift = (bits_of(magnitude) >> noise.dropped_bits) ^ noise.key;
  shift = (shift ^ shift >> 32) * 0xd6e8feb86659fd93;
  shift = (shift ^ shift >> 32) * 0xd6e8feb86659fd93;
  const Bits place = (bits_of(magnitude) << 1 << (63 - noise.dropped_bits)) + shift;
  return 3.0 - with_bits(place >> 12 | bits_of(2.0));
}

// |ilog2(x)|, for a normal x above zero.
inline Doubles binades_from_one(Doubles x) {
  return abs(with_bits(bits_of(x) >> 52 | bits_of(0x1p52)) - (0x1p52 + 1023));
}

void perturb(const Noise& given, double* values, const double* scales, int words) {
  const Noise noise = given;
  const Doubles loss = draw(noise, 1.0);
  for_each_vector(words, [&](int lane) {
    const Doubles value = load(values + lane), size = abs(value);
    const Mask is_exact =
        equal(with_bits(bits_of(size) >> noise.dropped_bits << noise.dropped_bits), size);
    const Doubles half_ulp = 0.5 * max(binade(size) * noise.epsilon, noise.min_ulp);
    Doubles reach = select(is_exact, 0.0, half_ulp) +
                    size * (noise.relative + noise.per_binade * binades_from_one(size));
    Doubles added = scales ? abs(load(scales + lane)) * noise.absolute : noise.absolute;
    if (noise.spares_whole_numbers) {
      added = select(equal(size + 0x1p52 - 0x1p52, size) & (size < 0x1p24), 0.0, added);
    }
    // What underflows is lost in every element alike.
    const Mask is_lost = size < noise.lost_below;
    reach = select(is_lost, 0.0, reach) + added;
    Doubles moved = select(is_lost, size + size * loss, size) + reach * draw(noise, size);
    if (!scales) moved = abs(moved);  // Only a sum that cancels can change its sign.
    store(values + lane, select(is_finite(value), negate_by(moved, value), value));
  });
}

void add_run(const NoisyRun& given, int words, double* products, double* weights) {
  const NoisyRun run = given;
  for_each_vector(words, [&](int lane) {
    const Doubles exact = load(run.exact + lane);
    const Doubles error = select(is_finite(exact), load(run.noisy + lane) - exact, 0.0);
    const Doubles squares = min(load(run.squares + lane) + error * error, kInfinity);
    store(run.squares + lane, squares);
    if (!run.last) return;
    const Mask varies = (squares > 0.0) & is_finite(squares);
    const Doubles scaled = select(varies, error * sqrt(run.number / squares), 0.0);
    store(products + lane, scaled * load(run.last + lane));
    store(weights + lane, select(varies, 1.0, 0.0));
    store(run.last + lane, scaled);
  });
}

}  // namespace
}  // namespace ulpcheck
