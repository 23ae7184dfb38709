// Holds the fast paths to the exact judge, on errors that lie at or next to their limits. The
// optional argument is the number of rounds for each format.
#include <algorithm>
#include <bit>
#include <cfloat>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "engine/applied_rule.hpp"
#include "engine/compare.hpp"
#include "engine/fast_paths/limits.hpp"
#include "kernels/lane_set.hpp"
#include "platform/isa.hpp"
#include "random_cases.hpp"

namespace ulpcheck {
namespace {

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
    ErrorPlanes planes;
    return kernels.measure(precision, pairs, LaneSet{{std::uint64_t{1} << lane}}, 1, planes);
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
  for_each_lane(kernels.prefilter_f64(applied, safe, codes, bounds, 1).passes, [&](int lane) {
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

bool prefilter_is_conservative(const Kernels& kernels, int rounds) {
  PrefilterCounts counts;
  for (const Format& format : formats()) {
    for (int round = 0; is_float(format) && round < rounds; ++round) {
      try_prefilter(kernels, format, counts);
    }
  }
  std::fprintf(stderr, "%s: the prefilter cleared %ld lanes, %ld wrongly\n", kernels.isa,
               counts.cleared, counts.wrongly);
  return counts.cleared > 0 && counts.wrongly == 0;
}

// With these kernels no fast path settles a lane, so the judge gets them all.
Kernels without_fast_paths(Kernels kernels) {
  const auto nothing = [](const auto&, auto...) { return LaneSet{}; };
  const auto nothing_in_codes = [](const auto&, const Codes&, auto...) { return LaneSet{}; };
  kernels.equal_lines = [](auto...) { return false; };
  kernels.all_by_distance = [](const CodeLimits&, auto...) { return false; };
  kernels.find_codes_above = nothing;
  kernels.find_by_distance = nothing_in_codes;
  kernels.find_by_table = [](const ByteLimits&, bool, const Codes&, int) { return LaneSet{}; };
  const auto unsorted = [](const auto&, const Codes&, auto...) { return Sorted{}; };
  const auto unsorted_for_rule = [](const AppliedRule&, const auto&, const Codes&, auto...) {
    return Sorted{};
  };
  kernels.prefilter_f32 = unsorted;
  kernels.prefilter_f64 = unsorted_for_rule;
  kernels.sort_by_distance = unsorted;
  kernels.count_by_distance = [](const IntegerFailureLimits&, const Codes&, int) { return -1; };
  kernels.sort_by_table = [](const ByteFailureLimits&, bool, const Codes&, int) {
    return Sorted{};
  };
  kernels.sort_f64 = unsorted_for_rule;
  kernels.screen_for = [](const Codes&, Screened) -> Screen {
    return [](const ScreenLimits&, unsigned, const Codes&, int) { return Sorted{}; };
  };
  kernels.block_screen_for = [](const Codes&, auto...) { return BlockScreen{}; };
  return kernels;
}

double close_to(double x) {
  const double step = pick({0.0, 0.0, 0.0, 0x1p-52, 0x1p-30, 0x1p-24, 0x1p-23, 0x1p-19});
  return x * (1 + step * pick({-1.0, 1.0}));
}

struct CodePair {
  std::uint64_t actual, expected;
};

// Draws pairs with much the same error, so that each lies near the limits that the others set.
class Family {
 public:
  Family(const Kernels& kernels, const Format& format, const Format& reference)
      : kernels_(kernels), format_(format), reference_(reference) {
    const std::uint64_t any = random_bits(), largest = is_float(format) ? largest_code(format) : -1;
    code_ = pick({any, any, any & -binade(), any | (binade() - 1), any % 8, any % (4 * binade()),
                  largest - any % 4, sign() / 2 + any % (4 * binade())});
    step_ = pick<std::uint64_t>({1, 1, 2, 3, 4, 7, binade() / 4, binade(), 2 * binade(), any / 3});
  }

  CodePair draw() const {
    const std::uint64_t any = random_bits(), shift = pick<std::uint64_t>({0, 0, 1, -1ull, 3});
    std::uint64_t code = code_ + shift * binade() + pick<std::uint64_t>({0, 0, 1, -1ull, 2, -3ull});
    if (random_bits() % 8 == 0) code = pick({code ^ sign(), any % 4, any, sign() - 1, top()});
    const std::uint64_t step = step_ + pick<std::uint64_t>({0, 0, 0, 1, -1ull});
    std::uint64_t other = pick({code + step, code - step});
    if (random_bits() % 8 == 0) other = pick({code, code ^ sign(), any % 2, sign(), top()});
    if (pick({false, true})) std::swap(code, other);
    code &= 2 * sign() - 1;
    other &= 2 * sign() - 1;
    if (&reference_ == &format_) return {code, other};

    const double share = pick({0.0, 0.0, 0.5, 0.7}), from = value_of(format_, other);
    const double wide = close_to(share ? from + (value_of(format_, code) - from) * share : from);
    if (reference_.bytes <= 2) return {code, narrow_code_near(wide)};
    if (reference_.bytes == 8) return {code, std::bit_cast<std::uint64_t>(wide)};
    const double in_range = std::isinf(wide) ? wide : std::clamp<double>(wide, -FLT_MAX, FLT_MAX);
    return {code, std::bit_cast<std::uint32_t>(static_cast<float>(in_range))};
  }

 private:
  std::uint64_t sign() const { return std::uint64_t{1} << (format_.bits - 1); }
  std::uint64_t binade() const { return std::uint64_t{1} << format_.fraction_bits; }
  std::uint64_t top() const { return is_float(format_) ? largest_code(format_) + 1 : sign(); }

  // The least magnitude that is not below x. It is not finite if x is out of range.
  std::uint64_t narrow_code_near(double x) const {
    const auto is_below = [&](int code) { return !(value_of(reference_, code) >= std::abs(x)); };
    int magnitude = 0;
    for (int bit = 1 << (reference_.bits - 2); bit > 0; bit /= 2) {
      const int tried = magnitude + bit - 1;
      if (tried <= static_cast<int>(largest_code(reference_)) && is_below(tried)) magnitude += bit;
    }
    return magnitude | std::signbit(x) << (reference_.bits - 1);
  }

  double value_of(const Format& format, std::uint64_t code) const {
    std::uint64_t codes[kWordLanes] = {code};
    double values[kWordLanes];
    kernels_.decode(format, reinterpret_cast<const std::byte*>(codes), 1, values);
    return *values;
  }

  const Kernels& kernels_;
  const Format &format_, &reference_;
  std::uint64_t code_, step_;
};

Tensor view(const void* data, const Format& format, bool complex, std::int64_t length) {
  Tensor tensor{static_cast<const std::byte*>(data), &format, complex, false, {length}, {}};
  tensor.strides = {tensor.element_bytes()};
  return tensor;
}

// A rule whose limit is out of the way, or near these errors.
Rule rule_near(const Maxima& errors, const Format& format) {
  const auto limit = [](double x) {
    return close_to(x * pick({1.0, 1.0, 1.0, 0.5, 0.2, 2.0, 1e9}));
  };
  const double n = limit(errors.max_ulp_error), rtol = limit(errors.max_rel_error),
               atol = limit(errors.max_abs_error), lower = pick({n, n, n / 2});
  const bool equal_nan = pick({true, true, false});
  const Underflow mode = pick({Underflow::kStrict, Underflow::kFlush, Underflow::kBand});
  return pick({ulp_rule(n, lower, is_float(format) ? mode : Underflow::kStrict, equal_nan),
               ulp_rule(n, n, Underflow::kStrict, true), close_rule(rtol, 0, equal_nan),
               close_rule(0, atol, equal_nan), close_rule(rtol / 2, atol / 2, equal_nan),
               close_rule(rtol, atol / 64, equal_nan), exact_rule(false, equal_nan)});
}

std::vector<double> figures_of(const Tally& tally, Goal goal) {
  if (goal == Goal::kVerdict) return {tally.mismatches > 0 ? 1.0 : 0.0};
  std::vector<double> figures;
  for (const auto count : {tally.checked, tally.mismatches, tally.nan_mismatches,
                           tally.inf_mismatches, tally.flushed_mismatches, tally.cap_mismatches,
                           tally.first ? tally.first->rank.index : -1}) {
    figures.push_back(static_cast<double>(count));
  }
  const Maxima& most = tally.maxima;
  figures.insert(figures.end(),
                 {most.max_abs_error, most.max_rel_error, most.max_ulp_error, most.tolerance_used});
  for (const auto index : tally.maxima.indices) figures.push_back(static_cast<double>(index));
  for (const Mismatch& found : tally.worst)
    figures.push_back(static_cast<double>(found.rank.index));
  return figures;
}

// Each stretch of the tensors brings in one more pair of a family, rarely or in most of its lanes.
bool agrees_with_the_judge(const Kernels& kernels, const Format& format, const Format& reference) {
  constexpr int kPairs = 6;
  const Family family(kernels, format, reference);
  CodePair pairs[kPairs];
  for (CodePair& pair : pairs) pair = family.draw();
  const bool complex =
      is_float(format) && std::min(format.bits, reference.bits) >= 32 && random_bits() % 3 == 0;
  const int parts = 1 + complex, stretch = (format.bits == 8 ? 3 : 1) * kBlockLanes * parts;
  const int length = kPairs * stretch / parts - pick({0, 0, 70});

  std::vector<std::byte> actual(kPairs * stretch * format.bytes);
  std::vector<std::byte> expected(kPairs * stretch * reference.bytes);
  const std::uint64_t one_in = pick({1, 1, 2, 16, 256});
  const bool fills_with_zeros = pick({false, true});
  for (int lane = 0; lane < kPairs * stretch; ++lane) {
    const std::uint64_t any = random_bits();
    const int newest = lane / stretch, earlier = static_cast<int>(any >> 40) % (newest + 1);
    CodePair pair = pairs[any % one_in ? 0 : any >> 32 & 1 ? newest : earlier];
    if (any % one_in && fills_with_zeros) pair = {};
    std::memcpy(&actual[lane * format.bytes], &pair.actual, format.bytes);
    std::memcpy(&expected[lane * reference.bytes], &pair.expected, reference.bytes);
  }

  const Kernels judge_alone = without_fast_paths(kernels);
  const bool swaps_sides = reference.bytes == 4 && random_bits() % 8 == 0;
  const auto request_for = [&](int first, int count, const Rule& rule) {
    Request request;
    request.shape = {count};
    request.actual = view(&actual[first * parts * format.bytes], format, complex, count);
    request.expected = view(&expected[first * parts * reference.bytes], reference, complex, count);
    if (swaps_sides) std::swap(request.actual, request.expected);
    request.rule = &rule;
    return request;
  };
  const auto errors_of_some_pair = [&] {
    const CodePair pair = pairs[random_bits() % kPairs];
    const Rule exact = exact_rule(false, true);
    Request request = request_for(0, 1, exact);
    request.actual = view(&pair.actual, format, false, 1);
    request.expected = view(&pair.expected, reference, false, 1);
    if (swaps_sides) std::swap(request.actual, request.expected);
    Maxima errors = compare(request, {judge_alone, 1, {}}).maxima;
    if (complex) errors.max_abs_error *= pick({1.0, std::sqrt(2.0)});
    return errors;
  };

  Rule rule = rule_near(errors_of_some_pair(), format);
  const Rule second = rule_near(errors_of_some_pair(), format);
  if (!complex && random_bits() % 16 == 0 && !rule.bitwise && !second.bitwise &&
      rule.wrap + second.wrap == 0) {
    rule = joined_rule(Rule::Join::kSum, {rule, second});
  }
  for (int joins = pick({0, 0, 0, 0, 0, 1, 1, 2}); joins > 0; --joins) {
    const Rule::Join join = whole_tensor_rules(rule).empty()
                                ? pick({Rule::Join::kAny, Rule::Join::kAll})
                                : Rule::Join::kAll;
    const Rule cosine = moment_rule(Rule::WholeTensor::kCosine, 0.5, pick({false, true}));
    const Rule other = rule_near(errors_of_some_pair(), format);
    rule = joined_rule(join, {rule, join == Rule::Join::kAll ? pick({other, cosine}) : other});
  }
  Request request = request_for(0, length, rule);
  if (random_bits() % 16 == 0) request.cap = &second;
  if (pick({false, true})) {
    const Maxima errors = errors_of_some_pair();
    const auto near = [](double x) { return close_to(x * pick({1.0, 1.0, 2.0, 1e9})); };
    request.maxima_so_far = {{near(errors.max_abs_error), near(errors.max_rel_error),
                              near(errors.max_ulp_error), close_to(0.5)}};
    for (int kind = 0; kind < kErrorKinds; ++kind) {  // As from a piece that lies before or after.
      if (maximum_of(request.maxima_so_far, kind) > 0) {
        request.maxima_so_far.indices[kind] = pick({0, 1 << 30});
      }
    }
  }
  request.measures_tolerance_used = pick({false, false, true});
  request.goal = pick({Goal::kReport, Goal::kReport, Goal::kMismatches, Goal::kVerdict});
  const std::vector<double> found = figures_of(compare(request, {kernels, 1, {}}), request.goal);
  const std::vector<double> right =
      figures_of(compare(request, {judge_alone, 1, {}}), request.goal);
  if (found == right) return true;

  const auto [x, y] = std::ranges::mismatch(found, right);
  std::fprintf(stderr, "%s against %s: figure %td is %a, and the judge's %a. The codes are",
               format.name, reference.name, x - found.begin(), x == found.end() ? NAN : *x,
               y == right.end() ? NAN : *y);
  for (const CodePair& pair : pairs) {
    std::fprintf(stderr, " %jx/%jx", std::uintmax_t{pair.actual}, std::uintmax_t{pair.expected});
  }
  std::fprintf(stderr, "\n");
  return false;
}

bool fast_paths_agree(const Kernels& kernels, int rounds) {
  int disagreements = 0;
  for (const Format& format : formats()) {
    const int share = is_float(format) && format.bits > 8 ? 8 : 1;
    for (int round = 0; round < rounds * share / 8 && disagreements < 10; ++round) {
      const char* narrow = pick({"bfloat16", "float16", "float8_e4m3fn"});
      const Format* other = find_format(pick({"float32", "float64", "float32", "float64", narrow}));
      const bool is_mixed = format.bits >= 8 && format.bits < 64 && pick({false, true});
      disagreements += !agrees_with_the_judge(kernels, format, is_mixed ? *other : format);
    }
  }
  return disagreements == 0;
}

}  // namespace
}  // namespace ulpcheck

int main(int count, char** arguments) {
  using namespace ulpcheck;
  const Kernels& kernels = select_kernels();
  const int rounds = count > 1 ? std::atoi(arguments[1]) : 8000;
  return fast_paths_agree(kernels, rounds) && prefilter_is_conservative(kernels, rounds / 2) ? 0
                                                                                             : 1;
}
