// The fastest paths. They work on codes, in lanes as narrow as the data, and decode nothing.
#pragma once

#include <type_traits>

#include "kernels/blocks.hpp"
#include "kernels/prefetch_distance.hpp"

namespace ulpcheck {
namespace {

[[gnu::always_inline]] inline void prefetch_both(const std::byte* x, const std::byte* y) {
  if (prefetch_distance.undecoded == 0) return;
  prefetch_at(x, prefetch_distance.undecoded);
  prefetch_at(y, prefetch_distance.undecoded);
}

bool equal_lines(const std::byte* x, const std::byte* y, int lines) {
  if (__builtin_memcmp(x, y, 16) != 0) return false;  // Most blocks that differ end here.
  Bits differing{};
  for (int line = 0; line < 64 * lines; line += 64) {
    prefetch_both(x + line, y + line);
    for (int at = line; at < line + 64; at += sizeof differing) {
      differing |= load_as<Bits>(x + at) ^ load_as<Bits>(y + at);
    }
  }
  return is_zero(differing);
}

// Gathers test(x, y) over the codes of two sides, in lanes as wide as the codes.
template <typename Code, typename Test>
[[gnu::always_inline]] inline LaneSet codes_where(Side x, Side y, int words, Test test) {
  typedef Code Vector __attribute__((vector_size(sizeof(Bits))));
  constexpr int kCount = sizeof(Vector) / sizeof(Code), kStep = sizeof(Code) > 2 ? kStepLanes : 64;
  return lanes_by_step<kCount, kStep>(words, [&](long step, int offset) {
    const long at = (step + offset) * sizeof(Code);
    if (offset * sizeof(Code) % 64 == 0) {
      prefetch_at(x.codes + at, x.ahead);
      prefetch_at(y.codes + at, y.ahead);
    }
    return test(load_as<Vector>(x.codes + at), load_as<Vector>(y.codes + at));
  });
}

// Returns choose<Code>(), for the unsigned integer of that width.
template <typename Choose>
auto for_width(int bytes, Choose choose) {
  return bytes == 1   ? choose.template operator()<std::uint8_t>()
         : bytes == 2 ? choose.template operator()<std::uint16_t>()
         : bytes == 4 ? choose.template operator()<std::uint32_t>()
                      : choose.template operator()<std::uint64_t>();
}

template <typename Vector>
inline Vector distance(Vector x, Vector y) {
  return (x > y ? x : y) - (x < y ? x : y);
}

template <typename Code>
LaneSet near_floats(const CodeLimits& limits, const Codes& codes, int words) {
  const Code most = limits.most, first = limits.first, span = limits.last - limits.first;
  const Code unsigned_part = ~limits.sign, last_equal = limits.last_equal;
  return codes_where<Code>(codes.actual, codes.expected, words, [=](auto x, auto y) {
    const auto magnitude = y & unsigned_part;
    return ((distance(x, y) <= most) & (magnitude - first <= span)) |
           ((x == y) & (magnitude <= last_equal));
  });
}

template <typename Code>
LaneSet near_integers(const CodeLimits& limits, const Codes& codes, int words) {
  const Code least = limits.least, span = limits.most - limits.least, sign = limits.sign;
  const Code skip = limits.takes_zero, first = limits.first - skip;
  const Code if_equal = limits.least == 0 ? ~Code{} : 0;
  return codes_where<Code>(codes.actual, codes.expected, words, [=](auto x, auto y) {
    using Vector = decltype(x);
    // Flipping the sign bit orders signed codes as unsigned ones. Zero less `skip` wraps round.
    const Vector apart = distance(x ^ sign, y ^ sign);
    const Vector magnitude = distance(y ^ sign, Vector{} + sign);
    const auto near = (apart - least <= span) & (magnitude - skip >= first);
    return __builtin_bit_cast(Vector, near) | (__builtin_bit_cast(Vector, x == y) & if_equal);
  });
}

LaneSet find_by_distance(const CodeLimits& limits, const Codes& codes, int words) {
  const auto run = !limits.is_float ? for_width(limits.bytes,
                                                []<typename Code>() { return near_integers<Code>; })
                   : limits.bytes == 1 ? near_floats<std::uint8_t>
                                       : near_floats<std::uint16_t>;
  return run(limits, codes, words);
}

template <typename Code>
LaneSet above_as(const Side& side, std::int64_t limit, int words) {
  using Signed = std::make_signed_t<Code>;
  const Signed unsigned_part = static_cast<Code>(~Code{}) >> 1, last = limit;
  return codes_where<Signed>(side, side, words,
                             [=](auto x, auto) { return (x & unsigned_part) > last; });
}

LaneSet find_codes_above(const Side& side, int bytes, std::int64_t limit, int words) {
  return for_width(bytes, []<typename Code>() { return above_as<Code>; })(side, limit, words);
}

}  // namespace
}  // namespace ulpcheck
