// The fastest paths. They work on codes, in lanes as narrow as the data, and decode nothing.
#pragma once

#include <type_traits>

#include "kernels/cursor.hpp"

namespace ulpcheck {
namespace {

template <typename Code>
struct VectorOf {
  typedef Code Type __attribute__((vector_size(sizeof(Bits))));
};

// Two runs of whole cache lines. To answer for all their codes is cheaper than to gather lanes.
struct Lines {
  const Codes& codes;
  int count;
};

template <typename Code, typename Visit>
[[gnu::always_inline]] inline void for_each_pair(const Lines& lines, Visit visit) {
  using Vector = typename VectorOf<Code>::Type;
  constexpr bool kInHalves = kLanes == 4;  // Zen 3 reads memory a tenth faster so.
  const auto visit_lines = [&](const std::byte* in_x, const std::byte* in_y)
                               __attribute__((always_inline)) {
#pragma GCC unroll 4
                                 for (unsigned at = 0; at < 64; at += sizeof(Vector)) {
                                   visit(load_from_memory<Vector, kInHalves>(in_x + at),
                                         load_from_memory<Vector, kInHalves>(in_y + at));
                                 }
                               };
  const Side x = lines.codes.actual, y = lines.codes.expected;
  if (x.moves || y.moves) {
    constexpr int kLine = 64 / sizeof(Code), kStep = kLine > kStepLanes ? kLine : kStepLanes;
    Cursor<sizeof(Code)> in_x(x), in_y(y);
    const auto visit_step = [&](long) __attribute__((always_inline)) {
#pragma GCC unroll 4
      for (int offset = 0; offset < kStep; offset += kLine)
        visit_lines(in_x.template fetch<kLine>(offset), in_y.template fetch<kLine>(offset));
    };
    return for_each_step<kStep>(lines.count / sizeof(Code), visit_step, in_x, in_y);
  }
  const auto visit_line = [&](long line) __attribute__((always_inline)) {
    prefetch_at(x.codes + line, x.ahead);
    prefetch_at(y.codes + line, y.ahead);
    visit_lines(x.codes + line, y.codes + line);
  };
  // Loads that straddle two lines are slow, and to visit a pair twice does no harm.
  const long skip = -reinterpret_cast<std::uintptr_t>(y.codes) % sizeof(Vector) / 16 * 16;
  const long last = 64L * (lines.count - 1);
  visit(load_as<Vector>(x.codes), load_as<Vector>(y.codes));
  for (long line = 0; line < last; line += 64) visit_line(line + skip);
  visit_line(last);
}

// Whether test(x, y) holds for all the codes.
template <typename Code, typename Test>
[[gnu::always_inline]] inline bool codes_where(const Lines& lines, Test test) {
  auto all = ~typename VectorOf<Code>::Type{};
  for_each_pair<Code>(lines, [&](auto x, auto y) { all = test(x, y) ? all : 0; });
  return is_zero(~__builtin_bit_cast(Bits, all));
}

struct Lanes {
  const Side &actual, &expected;
  int words;
};

// Gathers test(x, y) over the codes of two sides, in lanes as wide as the codes.
template <typename Code, bool kBoth = true, typename Test>
[[gnu::always_inline]] inline auto codes_where(const Lanes& lanes, Test test) {
  using Vector = typename VectorOf<Code>::Type;
  constexpr int kCount = sizeof(Vector) / sizeof(Code), kStep = sizeof(Code) > 2 ? kStepLanes : 64;
  Cursor<sizeof(Code)> x(lanes.actual), y(lanes.expected);
  const auto test_at = [&](int offset) {
    const std::byte* in_x = x.template fetch<kCount>(offset);
    const std::byte* in_y = kBoth ? y.template fetch<kCount>(offset) : in_x;
    return test(load_as<Vector>(in_x), load_as<Vector>(in_y));
  };
  if constexpr (requires { test_at(0).failures; }) {
    return sort_by_step<kCount, kStep>(lanes.words, test_at, x, y);
  } else {
    return lanes_by_step<kCount, kStep>(lanes.words, test_at, x, y);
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

template <typename Code>
bool equal_codes(const Lines& lines) {
  Bits differing{};
  for_each_pair<Code>(lines, [&](auto x, auto y) { differing |= Bits(x ^ y); });
  return is_zero(differing);
}

bool equal_lines(const Codes& codes, int code_bytes, int lines) {
  // Most that differ end here.
  if (__builtin_memcmp(codes.actual.codes, codes.expected.codes, 16) != 0) return false;
  return for_width(code_bytes, []<typename Code>() { return equal_codes<Code>; })({codes, lines});
}

template <typename Unsigned, typename Vector>
inline auto distance(Vector x, Vector y) {
  using Result = typename VectorOf<Unsigned>::Type;
  return __builtin_bit_cast(Result, x > y ? x : y) - __builtin_bit_cast(Result, x < y ? x : y);
}

// It may refuse equal codes above `last`. Between `first` and `last`, no difference wraps round.
template <typename Code>
bool near_floats(const CodeLimits& limits, const Lines& lines) {
  using Vector = typename VectorOf<Code>::Type;
  const Code most = limits.most, first = limits.first, last = limits.last;
  const Code unsigned_part = ~limits.sign;
  const auto max = [](Vector x, Vector y) { return x > y ? x : y; };
  Vector furthest{}, highest{}, lowest = ~Vector{};
  for_each_pair<Code>(lines, [&](Vector x, Vector y) {
    const Vector magnitude = y & unsigned_part, unless_equal = x == y ? ~Vector{} : magnitude;
    furthest = max(furthest, x - y + most);
    highest = max(highest, magnitude);
    lowest = unless_equal < lowest ? unless_equal : lowest;
  });
  const auto beyond =
      (furthest > static_cast<Code>(2 * most)) | (highest > last) | (lowest < first);
  return is_zero(__builtin_bit_cast(Bits, beyond));
}

template <typename Code>
LaneSet near_floats(const CodeLimits& limits, const Lanes& extent) {
  const Code most = limits.most, first = limits.first, span = limits.last - limits.first;
  const Code unsigned_part = ~limits.sign, last_equal = limits.last_equal;
  return codes_where<Code>(extent, [=](auto x, auto y) {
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
  const auto code = __builtin_bit_cast(typename VectorOf<Code>::Type, x);
  if constexpr (kSigned) return code < -code ? code : -code;
  return code;
}

// Returns use(most_at), where most_at gives the most error that the limits find at each reference.
template <typename Code, bool kSigned, typename Use>
[[gnu::always_inline]] inline auto with_most_error(const CodeLimits& limits, Use use) {
  const Code most = limits.most, skip = limits.takes_zero, first = limits.first - skip;
  const Code smaller = limits.takes_smaller ? -1 : 0, anywhere = limits.most_anywhere;
  if ((limits.first <= 1 && limits.takes_zero) || anywhere >= most) {
    return use([=](auto) { return most; });
  }
  return use([=](auto reference) {
    const auto magnitude = magnitude_of<Code, kSigned>(reference);
    const auto is_large = decltype(magnitude)(magnitude - skip >= first);  // Zero wraps round.
    const auto limit = is_large | (magnitude & smaller);
    const auto raised = limit > anywhere ? limit : anywhere;
    return raised < most ? raised : most;
  });
}

template <typename Code, bool kSigned, typename Extent>
auto near_integers(const CodeLimits& limits, const Extent& extent) {
  return with_most_error<Code, kSigned>(limits, [&](auto most_at) {
    return codes_where<Stored<Code, kSigned>>(
        extent, [=](auto x, auto y) { return distance<Code>(x, y) <= most_at(y); });
  });
}

template <typename Extent>
auto near_codes(const CodeLimits& limits, const Extent& extent) {
  if (limits.is_float) {
    return limits.bytes == 1 ? near_floats<std::uint8_t>(limits, extent)
                             : near_floats<std::uint16_t>(limits, extent);
  }
  const auto run = for_width(limits.bytes, [&]<typename Code>() {
    return limits.sign ? &near_integers<Code, true, Extent> : &near_integers<Code, false, Extent>;
  });
  return run(limits, extent);
}

template <typename From, typename To>
void convert_integers(const Side& side, int words, std::byte* __restrict out) {
  using Code = std::conditional_t<std::is_same_v<From, bool>, std::uint8_t, From>;
  constexpr int kStep = sizeof(Code) == 1 ? 64 : kStepLanes;
  Cursor<sizeof(Code)> cursor(side);
  const auto convert = [&](long step) __attribute__((always_inline)) {
    const std::byte* __restrict in = cursor.template fetch<kStep>(0);
    for (long lane = 0; lane < kStep; ++lane) {
      const To value = static_cast<From>(load_as<Code>(in + lane * sizeof(Code)));
      __builtin_memcpy(out + (step + lane) * sizeof value, &value, sizeof value);
    }
  };
  for_each_step<kStep>(words, convert, cursor);
}

void widen_integers(const Format& from, int bytes, const Side& side, int words, std::byte* out) {
  const auto run = for_width(bytes, [&]<typename To>() {
    if (from.kind == Kind::kBool) return &convert_integers<bool, To>;
    return for_width(from.bytes, [&]<typename From>() {
      return from.kind == Kind::kSigned ? &convert_integers<std::make_signed_t<From>, To>
                                        : &convert_integers<From, To>;
    });
  });
  run(side, words, out);
}

LaneSet find_by_distance(const CodeLimits& limits, const Codes& codes, int words) {
  return near_codes(limits, Lanes{codes.actual, codes.expected, words});
}

bool all_by_distance(const CodeLimits& limits, const Codes& codes, int lines) {
  return near_codes(limits, Lines{codes, lines});
}

template <typename Code, bool kSigned>
Sorted sorted_integers(const IntegerFailureLimits& limits, const Codes& codes, int words) {
  const Code passing = limits.passing, allowed = limits.allowed;
  return with_most_error<Code, kSigned>(limits.ordinary, [&](auto most_at) {
    const auto test = [=](auto x, auto y) {
      const auto apart = distance<Code>(x, y);
      const auto is_ordinary = apart <= most_at(y);
      return SortedVector{is_ordinary & (apart <= passing), is_ordinary & ~(apart <= allowed)};
    };
    return codes_where<Stored<Code, kSigned>>(Lanes{codes.actual, codes.expected, words}, test);
  });
}

Sorted sort_by_distance(const IntegerFailureLimits& limits, const Codes& codes, int words) {
  const auto run = for_width(limits.ordinary.bytes, [&]<typename Code>() {
    return limits.ordinary.sign ? sorted_integers<Code, true> : sorted_integers<Code, false>;
  });
  return run(limits, codes, words);
}

template <typename Code, bool kSigned>
int counted_integers(const IntegerFailureLimits& limits, const Codes& codes, int words) {
  using Vector = typename VectorOf<Code>::Type;
  using Loaded = typename VectorOf<Stored<Code, kSigned>>::Type;
  constexpr int kCount = sizeof(Vector) / sizeof(Code);
  const Code allowed = limits.allowed;
  Cursor<sizeof(Code)> x(codes.actual), y(codes.expected);
  Vector passes{}, excess{};
  with_most_error<Code, kSigned>(limits.ordinary, [&](auto most_at) {
    const auto count_step = [&](long) __attribute__((always_inline)) {
#pragma GCC unroll 8
      for (int offset = 0; offset < 64; offset += kCount) {
        const auto e = load_as<Loaded>(y.template fetch<kCount>(offset));
        const Vector apart = distance<Code>(load_as<Loaded>(x.template fetch<kCount>(offset)), e);
        const Vector most = most_at(e) + Vector{};
        excess |= (apart > most ? apart : most) - most;
        passes -= Vector(apart <= allowed);
      }
    };
    for_each_step<64>(words, count_step, x, y);
  });
  if (!is_zero(Bits(excess))) return -1;
  int failures = words * kWordLanes;
  for (int lane = 0; lane < kCount; ++lane) failures -= passes[lane];
  return failures;
}

int count_by_distance(const IntegerFailureLimits& limits, const Codes& codes, int words) {
  if (limits.passing != limits.allowed) return -1;
  const auto run = for_width(limits.ordinary.bytes, [&]<typename Code>() {
    return limits.ordinary.sign ? counted_integers<Code, true> : counted_integers<Code, false>;
  });
  return run(limits, codes, words);
}

// The codes of an 8-bit float against their references, as ByteWindows takes them.
template <bool kIsWide>
struct ByteSteps {
  using Bytes = VectorOf<std::uint8_t>::Type;
  using Signed = VectorOf<std::int8_t>::Type;

  [[gnu::always_inline]] ByteSteps(Bytes x, Bytes y) : magnitude(y & 0x7f), are_equal(x == y) {
    const Bytes mirrored = x ^ (y & 0x80);
    place = mirrored ^ (Bytes(Signed(mirrored) < 0) & 0x7f);  // -0 becomes -1.
    row = Bits(magnitude) >> 3 & 0x0f0f0f0f0f0f0f0f;
  }

  [[gnu::always_inline]] auto lie_in(const ByteWindows& windows, Bytes origin) const {
    return place - origin + Bytes(simd::look_up(windows.below, row)) <
           Bytes(simd::look_up(windows.count, row));
  }
  [[gnu::always_inline]] auto lie_in(const ByteReach& reach) const {
    return lie_in(reach.moving, magnitude) | (kIsWide ? lie_in(reach.fixed, Bytes{}) : Signed{});
  }
  [[gnu::always_inline]] auto pass(const ByteLimits& limits) const {
    return lie_in(limits.near) | (are_equal & (magnitude <= limits.last_equal));
  }
  [[gnu::always_inline]] auto fail(const ByteFailureLimits& limits) const {
    return lie_in(limits.ordinary) & ~lie_in(limits.may_pass, magnitude);
  }

  Bytes magnitude, place;
  Signed are_equal;
  Bits row;
};

template <typename Test>
[[gnu::always_inline]] inline auto steps_where(bool is_wide, const Codes& codes, int words,
                                               Test test) {
  const Lanes lanes{codes.actual, codes.expected, words};
  if (is_wide)
    return codes_where<std::uint8_t>(lanes,
                                     [&](auto x, auto y) { return test(ByteSteps<true>(x, y)); });
  return codes_where<std::uint8_t>(lanes,
                                   [&](auto x, auto y) { return test(ByteSteps<false>(x, y)); });
}

LaneSet find_by_table(const ByteLimits& given, bool is_wide, const Codes& codes, int words) {
  const ByteLimits limits = given;
  return steps_where(is_wide, codes, words, [&](auto steps) { return steps.pass(limits); });
}

Sorted sort_by_table(const ByteFailureLimits& given, bool is_wide, const Codes& codes, int words) {
  const ByteFailureLimits limits = given;
  return steps_where(is_wide, codes, words, [&](auto steps) {
    return SortedVector{steps.pass(limits.passes), steps.fail(limits)};
  });
}

template <typename Code>
LaneSet above_as(const Side& side, std::int64_t limit, int words) {
  using Signed = std::make_signed_t<Code>;
  const Signed unsigned_part = static_cast<Code>(~Code{}) >> 1, last = limit;
  return codes_where<Signed, false>(Lanes{side, side, words},
                                    [=](auto x, auto) { return (x & unsigned_part) > last; });
}

LaneSet find_codes_above(const Side& side, int bytes, std::int64_t limit, int words) {
  return for_width(bytes, []<typename Code>() { return above_as<Code>; })(side, limit, words);
}

// Memory is quicker when both sides are read in one loop.
template <typename Actual, typename Expected>
bool lone_nans(const NanLimits& limits, const Codes& codes, int words, LaneSet& nans) {
  const auto size_at = []<typename Code>(Code, const Cursor<sizeof(Code)>& side, int offset) {
    const std::byte* at = side.template fetch<1>(offset);
    constexpr Code kUnsignedPart = ~std::uint64_t{} >> (65 - 8 * sizeof(Code));
    return load_as<typename VectorOf<Code>::Type>(at) & kUnsignedPart;
  };
  constexpr int kCount = sizeof(Bits) / sizeof(Actual), kOthers = sizeof(Bits) / sizeof(Expected);
  Cursor<sizeof(Actual)> x(codes.actual);
  Cursor<sizeof(Expected)> y(codes.expected);
  const Actual largest = limits.largest, infinity = limits.infinity;
  const Expected most_expected = limits.most_expected;
  Bits odd{};
  const auto test = [&](int i) {
#pragma GCC unroll 8
    for (int other = i; other < i + kCount; other += kOthers) {
      odd |= Bits(size_at(Expected{}, y, other) > most_expected);
    }
    const auto size = size_at(Actual{}, x, i);
    const auto is_nan = size > infinity;
    odd |= Bits(size > largest) & ~Bits(is_nan);
    return is_nan;
  };
  nans = lanes_by_step<kCount, sizeof(Actual) <= 2 ? 64 : kStepLanes>(words, test, x, y);
  return is_zero(odd);
}

bool find_lone_nans(const NanLimits& limits, const Codes& codes, int words, LaneSet& nans) {
  if (limits.actual_bytes > limits.expected_bytes) return false;
  const auto run = for_width(limits.actual_bytes, [&]<typename Actual>() {
    return for_width(limits.expected_bytes, []<typename Expected>() {
      using Wider = std::conditional_t<(sizeof(Expected) > sizeof(Actual)), Expected, Actual>;
      return lone_nans<std::make_signed_t<Actual>, std::make_signed_t<Wider>>;
    });
  });
  return run(limits, codes, words, nans);
}

}  // namespace
}  // namespace ulpcheck
