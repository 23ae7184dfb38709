// Imitates rounding errors in a float64 run of a reference, and measures where they lead.
#pragma once

#include "kernels/blocks.hpp"

namespace ulpcheck {
namespace {

// Uniform from -1 to 1. It depends only on the key and the magnitude, as equal values round alike.
inline Doubles draw(std::uint64_t key, Doubles magnitude) {
  Bits bits = bits_of(magnitude) ^ key;
  bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93;
  bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93;
  return with_bits(bits >> 12 | bits_of(2.0)) - 3.0;
}

// |ilog2(x)|, for a normal x above zero.
inline Doubles binades_from_one(Doubles x) {
  return abs(with_bits(bits_of(x) >> 52 | bits_of(0x1p52)) - (0x1p52 + 1023));
}

void perturb(const Noise& given, double* values, const double* scales, int words) {
  const Noise noise = given;
  const Doubles loss = draw(noise.key, 1.0);
  for_each_vector(words, [&](int lane) {
    const Doubles value = load(values + lane), size = abs(value);
    const Mask is_exact = equal(with_bits(bits_of(size) & noise.kept_bits), size);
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
    Doubles moved = select(is_lost, size + size * loss, size) + reach * draw(noise.key, size);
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
