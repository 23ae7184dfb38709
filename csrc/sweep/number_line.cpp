#include "sweep/number_line.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>

namespace ulpcheck::sweep {
namespace {

// Sorts doubles as IEEE's totalOrder does.
std::int64_t place_of(double x) {
  const auto bits = std::bit_cast<std::int64_t>(x);
  return bits < 0 ? bits ^ INT64_MAX : bits;
}

}  // namespace

NumberLine::NumberLine(const Format& format, const Kernels& kernels)
    : format_(format), kernels_(kernels) {
  if (format.bytes == 4) unused_bits_ = 23 - format.fraction_bits;
  last_ = UINT64_MAX >> (64 - format.bits + unused_bits_);
  if (format.bytes > 2) return;

  const int stored = 1 << 8 * format.bytes;
  std::vector<std::byte> bytes(stored * format.bytes);
  for (int code = 0; code < stored; ++code) {
    std::memcpy(&bytes[code * format.bytes], &code, format.bytes);
  }
  std::vector<double> by_code(stored);
  kernels.decode(format, bytes.data(), stored / kWordLanes, by_code.data());

  codes_.resize(last_ + 1);
  std::iota(codes_.begin(), codes_.end(), 0);
  // Decoding may quieten a NaN, so those are ordered by their codes.
  std::ranges::sort(codes_, {}, [&](int code) {
    const double x = by_code[code];
    if (!std::isnan(x)) return place_of(x);
    return std::signbit(x) ? place_of(-INFINITY) - 1 - code : place_of(INFINITY) + 1 + code;
  });
  for (const int code : codes_) values_.push_back(by_code[code]);
}

double NumberLine::value(Ordinal ordinal) const {
  if (!values_.empty()) return values_[ordinal];
  if (format_.bytes == 8) return std::bit_cast<double>(code(ordinal));
  return std::bit_cast<float>(static_cast<std::uint32_t>(code(ordinal)));
}

void NumberLine::write_run(Ordinal first, int count, std::byte* codes) const {
  if (format_.bytes == 2) {
    std::memcpy(codes, &codes_[first], count * sizeof(std::uint16_t));
  } else if (format_.bytes == 4) {
    // The codes fall up to -0, and rise from +0.
    const Ordinal half = last_ / 2 + 1;
    const int negative =
        first < half ? static_cast<int>(std::min<Ordinal>(count, half - first)) : 0;
    kernels_.write_counting(code(first), ~0u << unused_bits_, negative, codes);
    kernels_.write_counting(code(first + negative), 1u << unused_bits_, count - negative,
                            codes + 4 * negative);
  } else {
    for (int i = 0; i < count; ++i) {
      const std::uint64_t next = code(first + i);
      std::memcpy(codes + i * format_.bytes, &next, format_.bytes);
    }
  }
}

Ordinal NumberLine::first_from(double x, bool above) const {
  const auto is_before = [&](Ordinal ordinal) {
    const double found = value(ordinal);
    return std::isnan(found) ? ordinal < last_ / 2 : above ? found <= x : found < x;
  };
  if (is_before(last_)) return last_ + 1;
  Ordinal low = 0, high = last_;
  while (low < high) {
    const Ordinal middle = low + (high - low) / 2;
    is_before(middle) ? low = middle + 1 : high = middle;
  }
  return low;
}

}  // namespace ulpcheck::sweep
