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
template <typename Code, bool kBoth = true, typename Test>
[[gnu::always_inline]] inline auto codes_where(Side x, Side y, int words, Test test) {
  typedef Code Vector __attribute__((vector_size(sizeof(Bits))));
  constexpr int kCount = sizeof(Vector) / sizeof(Code), kStep = sizeof(Code) > 2 ? kStepLanes : 64;
  const auto test_at = [&](long step, int offset) {
    const long at = (step + offset) * sizeof(Code);
    if (offset * sizeof(Code) % 64 == 0) {
      prefetch_at(x.codes + at, x.ahead);
      if constexpr (kBoth) prefetch_at(y.codes + at, y.ahead);
    }
    return test(load_as<Vector>(x.codes + at), load_as<Vector>(y.codes + at));
  };
  if constexpr (requires { test_at(0, 0).failures; }) {
    return sort_by_step<kCount, kStep>(words, test_at);
  } else {
    return lanes_by_step<kCount, kStep>(words, test_at);
  }
}

// Returns choose<Code>(), for the unsigned integer of that width.
template <typename Choose>
auto for_width(int bytes, Choose choose) {
  return bytes == 1   ? choose.template operator()<std::uint8_t>()
         : bytes == 2 ? choose.template operator()<std::uint16_t>()
         : bytes == 4 ? choose.template operator()<std::uint32_t>()
                      : choose.template operator()<std::uint64_t>();
}

template <typename Unsigned, typename Vector>
inline auto distance(Vector x, Vector y) {
  typedef Unsigned Result __attribute__((vector_size(sizeof(Vector))));
  return __builtin_bit_cast(Result, x > y ? x : y) - __builtin_bit_cast(Result, x < y ? x : y);
}

template <typename Code>
LaneSet near_floats(const CodeLimits& limits, const Codes& codes, int words) {
  const Code most = limits.most, first = limits.first, span = limits.last - limits.first;
  const Code unsigned_part = ~limits.sign, last_equal = limits.last_equal;
  return codes_where<Code>(codes.actual, codes.expected, words, [=](auto x, auto y) {
    const auto magnitude = y & unsigned_part;
    return ((distance<Code>(x, y) <= most) & (magnitude - first <= span)) |
           ((x == y) & (magnitude <= last_equal));
  });
}

template <typename Code, bool kSigned>
using Stored = std::conditional_t<kSigned, std::make_signed_t<Code>, Code>;

// Magnitudes, like distances, are unsigned, so that they cannot overflow.
template <typename Code, bool kSigned, typename Vector>
inline auto magnitude_of(Vector x) {
  typedef Code Result __attribute__((vector_size(sizeof(Vector))));
  const auto code = __builtin_bit_cast(Result, x);
  if constexpr (kSigned) return code < -code ? code : -code;
  return code;
}

template <typename Code, bool kSigned>
LaneSet near_integers(const CodeLimits& limits, const Codes& codes, int words) {
  const Code most = limits.most, skip = limits.takes_zero, first = limits.first - skip;
  const auto test = [=](auto x, auto y) {
    const auto apart = distance<Code>(x, y);
    const auto is_large = magnitude_of<Code, kSigned>(y) - skip >= first;  // Zero wraps round.
    return apart <= (__builtin_bit_cast(decltype(apart), is_large) & most);
  };
  if (limits.first > 1 || !limits.takes_zero) {
    return codes_where<Stored<Code, kSigned>>(codes.actual, codes.expected, words, test);
  }
  return codes_where<Stored<Code, kSigned>>(
      codes.actual, codes.expected, words,
      [=](auto x, auto y) { return distance<Code>(x, y) <= most; });
}

LaneSet find_by_distance(const CodeLimits& limits, const Codes& codes, int words) {
  const auto for_integers = [&]<typename Code>() {
    return limits.sign ? near_integers<Code, true> : near_integers<Code, false>;
  };
  const auto run = !limits.is_float    ? for_width(limits.bytes, for_integers)
                   : limits.bytes == 1 ? near_floats<std::uint8_t>
                                       : near_floats<std::uint16_t>;
  return run(limits, codes, words);
}

template <typename Code, bool kSigned>
Sorted sorted_integers(const IntegerFailureLimits& limits, const Codes& codes, int words) {
  const Code most = limits.ordinary.most, first = limits.ordinary.first - 1;
  const Code passing = limits.passing, allowed = limits.allowed;
  const Code smaller = limits.takes_smaller ? -1 : 0;
  const auto test = [=](auto x, auto y) {
    const auto apart = distance<Code>(x, y), magnitude = magnitude_of<Code, kSigned>(y);
    const auto is_large = __builtin_bit_cast(decltype(apart), magnitude - 1 >= first);
    const auto limit = is_large | (magnitude & smaller);
    const auto is_ordinary = apart <= (limit < most ? limit : most);
    return SortedVector{is_ordinary & (apart <= passing), is_ordinary & ~(apart <= allowed)};
  };
  return codes_where<Stored<Code, kSigned>>(codes.actual, codes.expected, words, test);
}

Sorted sort_by_distance(const IntegerFailureLimits& limits, const Codes& codes, int words) {
  const auto run = for_width(limits.ordinary.bytes, [&]<typename Code>() {
    return limits.ordinary.sign ? sorted_integers<Code, true> : sorted_integers<Code, false>;
  });
  return run(limits, codes, words);
}

LaneSet find_by_table(const ByteLimits& given, const Codes& codes, int words) {
  using Signed = std::int8_t __attribute__((vector_size(sizeof(Bits))));
  const ByteLimits limits = given;
  return codes_where<std::uint8_t>(codes.actual, codes.expected, words, [=](auto x, auto y) {
    using Bytes = decltype(x);
    const Bytes magnitude = y & 0x7f, mirrored = x ^ (y & 0x80);
    const Bytes in_order = mirrored ^ (Bytes(Signed(mirrored) < 0) & 0x7f);  // -0 becomes -1.
    const Bits row = Bits(magnitude) >> 3 & 0x0f0f0f0f0f0f0f0f;
    const Bytes place = in_order - magnitude + Bytes(simd::look_up(limits.below, row));
    return (place < Bytes(simd::look_up(limits.count, row))) |
           ((x == y) & (magnitude <= limits.last_equal));
  });
}

template <typename Code>
LaneSet above_as(const Side& side, std::int64_t limit, int words) {
  using Signed = std::make_signed_t<Code>;
  const Signed unsigned_part = static_cast<Code>(~Code{}) >> 1, last = limit;
  return codes_where<Signed, false>(side, side, words,
                                    [=](auto x, auto) { return (x & unsigned_part) > last; });
}

LaneSet find_codes_above(const Side& side, int bytes, std::int64_t limit, int words) {
  return for_width(bytes, []<typename Code>() { return above_as<Code>; })(side, limit, words);
}

}  // namespace
}  // namespace ulpcheck
