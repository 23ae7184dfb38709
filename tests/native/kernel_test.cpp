// Tests that need no Python, so that they also run on emulated CPUs.
//
// Checks lane by lane that the prefilter is conservative. Then prints a digest of many summaries,
// which must be the same on every CPU.
#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <random>
#include <vector>

#include "engine/applied_rule.hpp"
#include "engine/compare.hpp"
#include "engine/fast_paths/limits.hpp"
#include "kernels/lane_set.hpp"
#include "platform/isa.hpp"

namespace ulpcheck {
namespace {

// Only the engine's raw output is used: the standard distributions differ between libraries.
// Draw at most once in an expression, because compilers differ in their order of evaluation.
std::mt19937_64 random_bits(1);

template <typename T>
T pick(std::initializer_list<T> choices) {
  return choices.begin()[random_bits() % choices.size()];
}

double nudged(double x) {
  const double direction = pick({-1.0, 0.0, 0.0, 1.0});
  return direction == 0 ? x : std::nextafter(x, direction * INFINITY);
}

double edge_value(const Format& format) {
  const double anchor =
      pick({0.0, ulp(format, 0), power_of_two(format.min_exponent), 1.0, format.max, 0x1p-1074,
            0x1p-1022, 0x1p-60, 0x1p1023, double{INFINITY}});
  const double fraction = static_cast<double>(random_bits() >> 11) * 0x1p-53;
  const double factor = pick({1.0, 1.0, 0.5, 2.0, 1 + fraction, 9 * fraction});
  const double sign = pick({-1.0, 1.0});
  return nudged(anchor * factor) * sign;
}

Rule random_rule() {
  const Underflow mode = pick({Underflow::kStrict, Underflow::kFlush, Underflow::kBand});
  const double n = pick({0.0, 0.5, 0.75, 1.0, 3.0, 0x1p10, 0x1p23, double{INFINITY}});
  const double lower_bound = pick({0.0, 0.5}), divisor = pick({1.0, 2.0});
  switch (random_bits() % 4) {
    case 0:
      return ulp_rule(n, pick({n, n, 1.0}), mode, true);
    case 1:
      return abs_error_rule(lower_bound, divisor, mode, true);
    case 2:
      return close_rule(n / 8, pick({0.0, 0x1p-1074, 1.0}), true);
    default:
      return within_rule(std::nullopt, std::nullopt, true);
  }
}

struct PrefilterCounts {
  long cleared = 0;
  long wrongly = 0;
};

// Puts the values under test at, and next to, the ends of what the rule allows.
void try_prefilter(const Kernels& kernels, const Format& format, PrefilterCounts& counts) {
  const Precision precision = make_precision(format, formats()[0]);
  const AppliedRule applied = apply_to_format(random_rule(), format, precision);
  double actual[kWordLanes], expected[kWordLanes], bounds[kWordLanes];
  for (int lane = 0; lane < kWordLanes; ++lane) {
    actual[lane] = expected[lane] = edge_value(format);
    bounds[lane] = pick({0.0, 1.0, 0.3, power_of_two(format.fraction_bits), double{INFINITY}});
  }
  const Pairs pairs{actual, expected};
  BlockVerdicts verdicts;
  kernels.judge(applied, pairs, bounds, 1, verdicts);
  for (int lane = 0; lane < kWordLanes; ++lane) {
    const double step = verdicts.allowed[lane] * pick({-1.0, 1.0, 0.5, -0.1});
    const double near_edge = nudged(expected[lane] + step);
    const double value = pick({near_edge, near_edge, near_edge, edge_value(format)});
    actual[lane] = std::clamp(value, -format.max, format.max);
  }
  kernels.judge(applied, pairs, bounds, 1, verdicts);

  const auto maxima_of = [&](int lane) {
    return kernels.measure(precision, pairs, LaneSet{{std::uint64_t{1} << lane}}, 1);
  };
  // Each figure so far is out of the way, or within a rounding of that of some lane.
  const Maxima some = maxima_of(random_bits() % kWordLanes);
  const auto so_far = [](double figure) {
    return pick({double{INFINITY}, std::max(0.0, nudged(figure))});
  };
  const Maxima maxima{so_far(some.max_abs_error), so_far(some.max_rel_error),
                      so_far(some.max_ulp_error), pick({1.0, 1.0, 0.5, 0.1})};

  const SafeLimits safe = make_safe_limits(applied, maxima);
  const Codes codes{{reinterpret_cast<std::byte*>(actual)},
                    {reinterpret_cast<std::byte*>(expected)}};
  for_each_lane(kernels.prefilter_f64(applied, safe, codes, bounds, 1), [&](int lane) {
    const Maxima own = maxima_of(lane);
    const double used = kernels.tolerance_used(verdicts, LaneSet{{std::uint64_t{1} << lane}}, 1);
    ++counts.cleared;
    if (contains(verdicts.passed, lane) && used <= maxima.tolerance_used &&
        own.max_abs_error <= maxima.max_abs_error && own.max_rel_error <= maxima.max_rel_error &&
        own.max_ulp_error <= maxima.max_ulp_error) {
      return;
    }
    if (++counts.wrongly > 10) return;
    std::fprintf(stderr, "%s: the prefilter cleared %a against %a\n", format.name, actual[lane],
                 expected[lane]);
  });
}

bool prefilter_is_conservative(const Kernels& kernels) {
  PrefilterCounts counts;
  for (const Format& format : formats()) {
    for (int round = 0; is_float(format) && round < 4000; ++round) {
      try_prefilter(kernels, format, counts);
    }
  }
  std::fprintf(stderr, "%s: the prefilter cleared %ld lanes, %ld wrongly\n", kernels.isa,
               counts.cleared, counts.wrongly);
  return counts.cleared > 0 && counts.wrongly == 0;
}

class Digest {
 public:
  void add(double x) {
    const std::uint64_t bits = std::isnan(x) ? 1 : std::bit_cast<std::uint64_t>(x);
    state_ = std::rotl((state_ ^ bits) * 0x100000001b3, 29);
  }

  void add(const Tally& tally) {
    for (const auto count : {tally.checked, tally.mismatches, tally.nan_mismatches,
                             tally.inf_mismatches, tally.flushed_mismatches}) {
      add(static_cast<double>(count));
    }
    const Maxima& maxima = tally.maxima;
    for (double x : {maxima.max_abs_error, maxima.max_rel_error, maxima.max_ulp_error}) add(x);
    for (const Mismatch& found : tally.worst) {
      add(static_cast<double>(found.rank.index));
      for (double x : {found.actual.real, found.expected.real, found.error, found.allowed}) add(x);
    }
  }

  unsigned long long value() const { return state_; }

 private:
  std::uint64_t state_ = 0;
};

constexpr std::int64_t kElements = 2 * kBlockLanes + 77;

Tensor view(const void* data, const Format& format, bool complex = false) {
  Tensor tensor{static_cast<const std::byte*>(data), &format, complex, false, {kElements}, {}};
  tensor.strides = {tensor.element_bytes()};
  return tensor;
}

// Random codes against their own values, moved by up to a few ULPs.
void digest_format(const Kernels& kernels, const Format& format, Digest& digest) {
  constexpr int kWords = 2 * (kElements / kWordLanes + 1);
  std::vector<std::byte> codes(kWords * kWordLanes * format.bytes), mask(kElements);
  for (std::byte& code : codes) code = std::byte(random_bits() % (1 << std::min(format.bits, 8)));
  for (std::byte& entry : mask) entry = std::byte(pick({0, 1, 128, 255}));
  std::vector<double> reference(kWords * kWordLanes), bounds(kElements);
  kernels.decode(format, codes.data(), kWords, reference.data());
  for (double& x : reference) {
    if (std::isfinite(x)) x += ulp(format, x) * pick({0.0, 0.0, 0.5, -0.5, 1.0, -3.0});
  }
  for (double& bound : bounds) bound = pick({0.0, 0.5, 1.0, 1e30});

  const Format& float64 = formats()[0];
  const bool complex = format.bits >= 32 && is_float(format) && pick({false, true});
  Rule rule = random_rule();
  if (pick({false, true})) {
    const Rule::Join join = pick({Rule::Join::kAny, Rule::Join::kAll});
    rule = joined_rule(join, {rule, random_rule()});
  }
  if (!is_float(format)) rule = ulp_rule(0.5, 1, Underflow::kStrict, true);
  Request request;
  request.shape = {kElements};
  request.actual = view(codes.data(), format, complex);
  request.expected = view(reference.data(), float64, complex);
  request.rule = &rule;
  request.bounds.resize(has_bounds(rule) + std::ranges::count_if(rule.members, has_bounds),
                        view(bounds.data(), float64));
  if (pick({false, true})) request.selectors = {{view(mask.data(), formats().back())}};
  digest.add(compare(request, {kernels, 1, {}}));
  request.goal = Goal::kMismatches;
  digest.add(static_cast<double>(compare(request, {kernels, 1, {}}).mismatches));
}

// Asked only for the mismatches, the engine takes other paths. Most pairs here nearly pass.
bool short_cuts_agree(const Kernels& kernels, const Format& format) {
  constexpr std::int64_t kLength = 17 * kBlockLanes + 5;
  std::vector<std::byte> codes[2];
  std::uint64_t pair[2] = {};
  for (std::int64_t index = 0; index < kLength; ++index) {
    if (index == 0 || random_bits() % 4000 == 0) {
      pair[0] = random_bits() >> (64 - format.bits);
      pair[1] = pair[0] ^ (pick({0, 1, 1, 3}) & ((1 << std::min(format.bits, 8)) - 1));
    }
    for (int side : {0, 1}) {
      const auto* bytes = reinterpret_cast<const std::byte*>(&pair[side]);
      codes[side].insert(codes[side].end(), bytes, bytes + format.bytes);
    }
  }
  const double n = pick({0.5, 1.0, 2.0}), rtol = nudged(n * power_of_two(-format.fraction_bits));
  const Rule rule = pick({false, true}) ? ulp_rule(n, n, Underflow::kStrict, true)
                                        : close_rule(rtol, pick({0.0, 1e-5}), true);
  Request request;
  request.actual = view(codes[0].data(), format);
  request.expected = view(codes[1].data(), format);
  request.shape = request.actual.shape = request.expected.shape = {kLength};
  request.rule = &rule;
  const auto mismatches = [&](Goal goal) {
    request.goal = goal;
    return compare(request, {kernels, 1, {}}).mismatches;
  };
  const std::int64_t count = mismatches(Goal::kReport);
  if (mismatches(Goal::kMismatches) != count || !mismatches(Goal::kVerdict) != !count) return false;

  std::vector<double> wide(kLength + kWordLanes);
  for (std::vector<std::byte>& side : codes) side.resize(side.size() + kWordLanes * format.bytes);
  kernels.decode(format, codes[1].data(), words_for(kLength), wide.data());
  request.actual.data = codes[0].data();
  request.expected = view(wide.data(), formats()[0]);
  request.expected.shape = request.shape;
  return mismatches(Goal::kMismatches) == mismatches(Goal::kReport);
}

// A whole block of one pair may be passed in float32, and the pair alone may not. The rule's limit
// and the maxima so far are out of the way, or lie close to the pair's own error.
bool prefilter_f32_agrees(const Kernels& kernels, const Format& format, const Format& reference) {
  const auto block_of = [](const void* code, int bytes) {
    std::vector<std::byte> block(kBlockLanes * bytes);
    for (int lane = 0; lane < kBlockLanes; ++lane) std::memcpy(&block[lane * bytes], code, bytes);
    return block;
  };
  const auto close_to = [](double x) {
    const double step = pick({0.0, 0.0, 0x1p-52, 0x1p-30, 0x1p-24, 0x1p-23, 0x1p-19});
    return x * (1 + step * pick({-1.0, 1.0}));
  };
  const std::uint64_t any_code = random_bits() >> (64 - format.bits);
  const std::uint64_t code = pick({any_code, any_code, any_code % 4, any_code & ~std::uint64_t{7}});
  const std::uint64_t other = code + pick<std::uint64_t>({1, 2, 3, -1ull, -2ull, any_code / 3});
  const std::vector<std::byte> actual = block_of(&code, format.bytes);
  double values[kWordLanes];
  kernels.decode(format, actual.data(), 1, values);
  const double edge = edge_value(format), unit = ulp(format, std::isfinite(*values) ? *values : 1);
  const double wide =
      close_to(pick({edge, *values + unit / 2, *values - unit, *values + unit / 3}));
  const float single = static_cast<float>(std::clamp<double>(wide, -FLT_MAX, FLT_MAX));
  const void* stored = &reference == &format  ? &other
                       : reference.bytes == 8 ? static_cast<const void*>(&wide)
                                              : &single;
  const std::vector<std::byte> expected = block_of(stored, reference.bytes);

  Rule rule = exact_rule(false, true);
  Request request;
  request.actual = view(actual.data(), format);
  request.expected = view(expected.data(), reference);
  request.rule = &rule;
  const auto over = [&](std::int64_t length) {
    request.shape = request.actual.shape = request.expected.shape = {length};
    return compare(request, {kernels, 1, {}});
  };
  const Maxima own = over(1).maxima;
  const auto limit = [&](double x) { return close_to(x * pick({1.0, 1.0, 2.0, 1e9})); };
  const double n = limit(own.max_ulp_error), rtol = limit(own.max_rel_error),
               atol = limit(own.max_abs_error);
  const Underflow mode = pick({Underflow::kStrict, Underflow::kBand});
  rule = pick({ulp_rule(n, n, mode, true), close_rule(rtol, 0, true), close_rule(0, atol, true),
               close_rule(rtol / 2, atol / 2, true)});
  request.maxima_so_far = {limit(own.max_abs_error), limit(own.max_rel_error),
                           limit(own.max_ulp_error), close_to(0.5)};
  request.measures_tolerance_used = pick({false, false, true});
  request.goal = pick({Goal::kReport, Goal::kReport, Goal::kMismatches});

  const Tally alone = over(1), whole = over(kBlockLanes);
  return whole.mismatches == alone.mismatches * kBlockLanes &&
         std::memcmp(&whole.maxima, &alone.maxima, sizeof(Maxima)) == 0;
}

bool fast_paths_agree(const Kernels& kernels, const Format& format) {
  for (int round = 0; round < 100; ++round) {
    if (!short_cuts_agree(kernels, format)) return false;
  }
  const bool has_float32_prefilter = is_float(format) && format.bits >= 8 && format.bits < 64;
  for (int round = 0; has_float32_prefilter && round < 6000; ++round) {
    if (!prefilter_f32_agrees(kernels, format,
                              *pick({&format, find_format("float32"), &formats()[0]})))
      return false;
  }
  return true;
}

// Enough for several threads, with all that they must merge, and in two orders.
void digest_threads(const Kernels& kernels, Digest& digest) {
  constexpr std::int64_t kRows = 1031, kColumns = 1543;
  std::vector<float> actual(kRows * kColumns);
  std::vector<double> expected(actual.size());
  std::vector<std::uint8_t> marks(actual.size());
  for (std::size_t index = 0; index < actual.size(); ++index) {
    expected[index] = static_cast<double>(random_bits() >> 11) * 0x1p-53;
    actual[index % kColumns * kRows + index / kColumns] = static_cast<float>(expected[index]);
  }
  const Rule rule =
      joined_rule(Rule::Join::kAll, {ulp_rule(0.499, 0.499, Underflow::kStrict, true),
                                     moment_rule(Rule::WholeTensor::kCosine, 0.5, true)});
  Request request;
  request.shape = {kRows, kColumns};
  request.actual = view(actual.data(), *find_format("float32"));
  request.expected = view(expected.data(), formats()[0]);
  request.actual.shape = request.expected.shape = request.shape;
  request.actual.strides = {4, 4 * kRows};
  request.expected.strides = {8 * kColumns, 8};
  request.rule = &rule;
  request.marks = marks.data();
  request.histogram_steps = Dims{64, 64};
  const Tally tally = compare(request, {kernels, 3, {}});
  digest.add(tally);
  digest.add(tally.moments.relative_norm());
  digest.add(static_cast<double>(std::ranges::count(marks, 1)));
  for (const std::uint16_t level : tally.histogram->shares) digest.add(level);
}

}  // namespace
}  // namespace ulpcheck

int main() {
  using namespace ulpcheck;
  const Kernels& kernels = select_kernels();
  Digest digest;
  for (const Format& format : formats()) {
    for (int round = 0; round < 60; ++round) digest_format(kernels, format, digest);
  }
  digest_threads(kernels, digest);
  for (const Format& format : formats()) {
    if (fast_paths_agree(kernels, format)) continue;
    std::fprintf(stderr, "%s: a fast path gave another result\n", format.name);
    return 1;
  }
  std::printf("digest %016llx\n", digest.value());
  return prefilter_is_conservative(kernels) ? 0 : 1;
}
