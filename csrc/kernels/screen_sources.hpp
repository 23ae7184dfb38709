// Gives the screen its errors and references: straight from the codes, or from a buffer.
#pragma once

#include <type_traits>

#include "kernels/floats.hpp"
#include "kernels/stream.hpp"
#include "model/shuffle.hpp"

namespace ulpcheck {
namespace {

// The same operations on float32 and float64 lanes, for numbers that are not negative. least()
// drops a NaN from its first argument. Such floats sort as their bits do, and CPUs have more units
// for integers. SSE2 has no minimum of those.
inline Floats least(Floats x, Floats y) {
  if constexpr (!simd::kHasWordMinimum) return simd::min(x, y);
  const UnsignedWords first = UnsignedWords(x), second = UnsignedWords(y);
  return Floats(first < second ? first : second);
}
inline Floats most(Floats x, Floats y) { return Floats(Words(x) > Words(y) ? Words(x) : Words(y)); }
inline simd::Vector least(simd::Vector x, simd::Vector y) { return simd::min(x, y); }
inline simd::Vector most(simd::Vector x, simd::Vector y) { return simd::max(x, y); }
inline Floats size_of(Floats x) { return abs(x); }
inline Floats binade_of(Floats x) { return binade(x); }
inline simd::Vector size_of(simd::Vector x) { return abs(Doubles(x)).raw; }
inline simd::Vector binade_of(simd::Vector x) { return binade(Doubles(x)).raw; }

template <bool kInFloat32>
struct ScreenLanes {
  using Vector = VectorOfLanes<kInFloat32>;
  using Real = std::conditional_t<kInFloat32, float, double>;
  static constexpr int kCount = sizeof(Vector) / sizeof(Real);
  static Vector spread(double x) { return static_cast<Real>(x) - Vector{}; }

  struct Measured {
    Vector error, expected;  // The first is |actual - expected| times the scale.
  };
};

template <bool kInFloat32>
inline auto error_scale(const ScreenLimits& limits, unsigned refinements) {
  const bool is_fine = refinements & ScreenLimits::kFineMaxima;
  return ScreenLanes<kInFloat32>::spread(is_fine ? limits.fine_scale : limits.coarse_scale);
}

// The screen goes in steps of this many lanes, whose outcomes fill a vector of bytes.
constexpr int kScreenStep = sizeof(Bits);

// Which of the errors that are exact a source knows to be so, and does not round up.
enum class Exactness { kNone, kOfZeroResults, kAll };

template <Encoding kActual, Encoding kExpected, Exactness kExactness = Exactness::kNone>
struct RealSource : Streams<kActual, kExpected> {
  static constexpr bool kInFloat32 = fits_float32(kExpected), kIsSlow = false;
  using Lanes = ScreenLanes<kInFloat32>;
  using Vector = typename Lanes::Vector;

  RealSource(const ScreenLimits& limits, unsigned refinements, const Codes& codes)
      : Streams<kActual, kExpected>(codes),
        exact_scale(Lanes::spread(limits.scale)),
        scale(error_scale<kInFloat32>(limits, refinements)),
        passes_equal(refinements & ScreenLimits::kInfinities) {}

  [[gnu::always_inline]] typename Lanes::Measured read(int offset) const {
    Vector e = this->expected.template lanes<kInFloat32>(offset);
    if constexpr (kExactness == Exactness::kNone) {
      return {size_of(this->actual.template less<kInFloat32>(offset, e) * scale), e};
    }
    Vector a = this->actual.template lanes<kInFloat32>(offset);
    if constexpr (kExactness == Exactness::kOfZeroResults) {
      return {size_of((a - e) * (a == 0 ? exact_scale : scale)), e};
    }
    if (passes_equal) {
      const auto differ = a != e;
      a = differ ? a : Vector{}, e = differ ? e : Vector{};
    }
    const Vector difference = a - e;
    if constexpr (kInFloat32) {
      // The test that subtracts from the larger operand is itself exact (Dekker, 1971). The limits
      // at a zero reference expect `scale`.
      const auto is_exact = (difference + e == a) & (a - difference == e) & (e != 0);
      return {size_of(difference * (is_exact ? exact_scale : scale)), e};
    }
    return {size_of(difference * scale), e};
  }

  const Vector exact_scale, scale;
  const bool passes_equal;
};

// The moduli of complex numbers, bit for bit as the judge finds them. The error is NaN where the
// judge would rescale, and where a part may raise the maximum in ULPs.
template <Encoding kActual, Encoding kExpected>
struct ModulusSource : Streams<kActual, kExpected, 2> {
  static constexpr bool kInFloat32 = false, kIsSlow = kExpected == Encoding::kFloat64;

  ModulusSource(const ScreenLimits& limits, unsigned, const Codes& codes)
      : Streams<kActual, kExpected, 2>(codes),
        watches_maxima(limits.watches_maxima),
        scale(limits.scale),
        per_binade(limits.of_parts.slope),
        floor(limits.of_parts.intercept) {}

  struct Parts {
    Doubles real, imaginary;
  };

  template <Encoding kEncoding>
  [[gnu::always_inline]] static Parts parts(const Stream<kEncoding>& side, int offset) {
    const simd::Vector low = side.doubles(2 * offset).raw;
    const simd::Vector high = side.doubles(2 * offset + kLanes).raw;
    return {shuffle<[](int lane) { return 2 * lane; }>(low, high),
            shuffle<[](int lane) { return 2 * lane + 1; }>(low, high)};
  }

  [[gnu::always_inline]] static Doubles modulus_of(Parts z, Mask& is_usable) {
    const Doubles square = z.real * z.real + z.imaginary * z.imaginary;
    if constexpr (kExpected == Encoding::kFloat64) {
      const Mask is_zero = equal(with_bits(bits_of(z.real) | bits_of(z.imaginary)), 0.0);
      is_usable = is_usable & (((square > 0x1p-700) & (square < 0x1p700)) | is_zero);
    }
    return sqrt(square);
  }

  [[gnu::always_inline]] ScreenLanes<false>::Measured read(int offset) const {
    const Parts a = parts(this->actual, offset);
    const Parts e = parts(this->expected, offset);
    const Parts d{a.real - e.real, a.imaginary - e.imaginary};
    const auto raises_no_ulps = [&](Doubles difference, Doubles part) {
      return abs(difference) * scale <= max(binade(part) * per_binade, floor);
    };
    Mask is_usable = uniform(true);
    if (watches_maxima) {
      is_usable = raises_no_ulps(d.real, e.real) & raises_no_ulps(d.imaginary, e.imaginary);
    }
    const Doubles size = modulus_of(e, is_usable), error = modulus_of(d, is_usable);
    return {abs(select(is_usable, error * scale, __builtin_nan(""))).raw, size.raw};
  }

  const bool watches_maxima;
  const Doubles scale, per_binade, floor;
};

// The moduli of complex64 numbers in float32 lanes: the error is rounded up, and the reference
// down. The error is NaN where a square is out of range, and where a part may raise the maximum in
// ULPs. The error of a zero is the reference itself, which is then rounded up too, so that they
// tie.
struct RoughModulusSource : Streams<Encoding::kFloat32, Encoding::kFloat32, 2> {
  static constexpr bool kInFloat32 = true, kIsSlow = true;

  RoughModulusSource(const ScreenLimits& limits, unsigned refinements, const Codes& codes)
      : Streams(codes),
        takes_zero_results(refinements & ScreenLimits::kZeroResults),
        scale(repeated(limits.scale * ScreenLimits::kModulusRaised)),
        part_scale(repeated(limits.part_scale)),
        per_binade(repeated(limits.of_parts.slope)),
        floor(repeated(limits.of_parts.intercept)) {}

  [[gnu::always_inline]] static Floats modulus_of(const Floats (&z)[2], Words& is_usable) {
    const Floats real = every_other<0>(z[0], z[1]), imaginary = every_other<1>(z[0], z[1]);
    const Floats square = real * real + imaginary * imaginary;
    const Words is_zero = Floats(Words(real) | Words(imaginary)) == 0;
    is_usable &= ((square > 0x1p-100f) & (square < 0x1p100f)) | is_zero;
    return simd::sqrt(square);
  }

  [[gnu::always_inline]] ScreenLanes<true>::Measured read(int offset) const {
    Floats a[2], e[2], d[2];
#pragma GCC unroll 2
    for (int half = 0; half < 2; ++half) {
      const int at = 2 * offset + half * kFloatLanes;
      e[half] = expected.floats(at);
      a[half] = actual.floats(at);
      d[half] = a[half] - e[half];
      const Floats most_error = most(binade(e[half]) * per_binade, floor);
      d[half] = Floats(Words(d[half]) | (abs(d[half]) * part_scale > most_error));
    }
    Words is_usable = ~Words{};
    Floats factor = repeated(ScreenLimits::kModulusLowered);
    if (takes_zero_results) {
      const Floats parts =
          Floats(Words(every_other<0>(a[0], a[1])) | Words(every_other<1>(a[0], a[1])));
      factor = parts == 0 ? ScreenLimits::kModulusRaised : factor;
    }
    const Floats size = modulus_of(e, is_usable) * factor;
    const Floats error = modulus_of(d, is_usable) * scale;
    return {in_order(abs(Floats(Words(error) | ~is_usable))), in_order(size)};
  }

  const bool takes_zero_results;
  const Floats scale, part_scale, per_binade, floor;
};

// Through this buffer every kind of tensor meets every kind of limit, with no loop compiled for
// each combination. Filling it prefetches one side and reading it the other, to keep memory busy.
template <bool kFloat32>
struct Buffer {
  static constexpr bool kInFloat32 = kFloat32;
  using Lanes = ScreenLanes<kInFloat32>;

  template <typename Source>
  void fill(const ScreenLimits& limits, unsigned refinements, Codes codes, int words) {
    // A slow source has time to fetch both sides, and the reader fetches only codes end to end.
    if (!Source::kIsSlow && !codes.expected.moves) codes.expected.ahead = 0;
    Source source(limits, refinements, codes);
    auto* out = vectors;
    const auto fill_step = [&](long) __attribute__((always_inline)) {
#pragma GCC unroll 16
      for (int offset = 0; offset < kStepLanes; offset += Lanes::kCount, ++out) {
        const auto [error, expected] = source.read(offset);
        out->error = error, out->expected = expected;
      }
    };
    for_each_step(words, fill_step, source);
  }

  struct Reader {
    static constexpr bool kInFloat32 = kFloat32;

    [[gnu::always_inline]] typename Lanes::Measured read(int offset) {
      if (offset * sizeof(typename Lanes::Real) % 64 == 0) {
        prefetch_at(to_prefetch, 0);
        to_prefetch += prefetch_step;
      }
      return *next++;
    }
    void advance(int) {}

    const typename Lanes::Measured* next;
    const std::byte* to_prefetch;
    long prefetch_step;
  };

  // The whole block has been read, so nothing short of the next is worth prefetching.
  Reader reader(const Side& side, int bytes) const {
    const bool is_short = side.ahead > 0 && side.ahead < kBlockLanes * bytes;
    const auto start = reinterpret_cast<std::uintptr_t>(side.codes);
    constexpr int kLanesApart = 64 / sizeof(typename Lanes::Real);
    return {
        vectors,
        reinterpret_cast<const std::byte*>(start + (is_short ? kBlockLanes * bytes : side.ahead)),
        side.moves ? 0 : kLanesApart * bytes};
  }

  typename Lanes::Measured vectors[kBlockLanes / Lanes::kCount];
};

}  // namespace
}  // namespace ulpcheck
