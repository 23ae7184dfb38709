#include "sweep/verdicts.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstring>
#include <memory>

#include "kernels/lane_set.hpp"

namespace ulpcheck::sweep {
namespace {

// A subnormal float64 has no room for a fraction of a ULP. So a pair below kTiny is judged with
// the format and the rule, all made larger by 2^kMagnified.
constexpr double kTiny = 0x1p-900;
constexpr int kMagnified = 128;

bool has_bitwise(const Rule& rule) {
  return rule.bitwise || std::ranges::any_of(rule.members, has_bitwise);
}

// `rtol_in_ulps` is the least number of ULPs in a relative error of 1, or 0 if there is none.
double sure_ulps_of(const Rule& rule, double rtol_in_ulps) {
  if (rule.join == Rule::Join::kNone) {
    const RuleParams& params = rule.params;
    if (params.formula == Formula::kClose && params.equal_nan && rtol_in_ulps > 0) {
      return params.relative * rtol_in_ulps;
    }
    const bool is_plain =
        params.formula == Formula::kUlp && params.equal_nan && params.underflow != Underflow::kBand;
    return is_plain ? std::min(params.ulps_away, params.ulps_toward) : 0;
  }
  double sure = sure_ulps_of(rule.members[0], rtol_in_ulps);
  for (const Rule& member : rule.members) {
    const double ulps = sure_ulps_of(member, rtol_in_ulps);
    sure = rule.join == Rule::Join::kAll ? std::min(sure, ulps) : std::max(sure, ulps);
  }
  return sure;
}

Rule magnified(Rule rule) {
  rule.params.absolute = std::ldexp(rule.params.absolute, kMagnified);
  for (Rule& member : rule.members) member = magnified(member);
  return rule;
}

// For float64 results.
bool errs_near_zero(const Results& results) {
  for (int lane = 0; lane < results.count; ++lane) {
    if (!(std::abs(results.expected[lane]) < kTiny)) continue;
    double actual;
    std::memcpy(&actual, results.actual + lane * sizeof actual, sizeof actual);
    if (actual != results.expected[lane]) return true;
  }
  return false;
}

// With the wrong sign, an error just exceeds the result's size, but float64 can round it to that.
// So such a result is judged as the next float64.
void enlarge_opposed(const Format& format, const Results& results, double* values) {
  const double most = format.specials == Specials::kNone ? format.max : DBL_MAX;
  for (int lane = 0; lane < results.count; ++lane) {
    double& actual = values[lane];
    const double expected = results.expected[lane], size = std::abs(actual);
    const bool is_opposed = expected != 0 && std::signbit(expected) != std::signbit(actual);
    if (is_opposed && std::abs(expected) < size * DBL_EPSILON && size < most) {
      actual = std::nextafter(actual, 2 * actual);
    }
  }
}

Tensor row(const void* data, const Format& format, int count) {
  return {.data = static_cast<const std::byte*>(data),
          .format = &format,
          .shape = {count},
          .strides = {format.bytes}};
}

Tensor row(const double* values, int count) { return row(values, *find_format("float64"), count); }

}  // namespace

Judge::Judge(const Request& request, const Kernels& kernels)
    : request_(request),
      kernels_(kernels),
      uses_bits_(has_bitwise(*request.rule)),
      sure_ulps_(sure_ulps_of(*request.rule, 0)),
      sure_ulps_if_normal_(sure_ulps_of(*request.rule, power_of_two(format().fraction_bits))) {}

std::optional<double> Judge::only_ulps() const {
  const RuleParams& params = request_.rule->params;
  const bool is_plain = request_.rule->join == Rule::Join::kNone &&
                        params.formula == Formula::kUlp && params.underflow == Underflow::kStrict &&
                        params.ulps_away == params.ulps_toward;
  return is_plain ? std::optional(params.ulps_away) : std::nullopt;
}

std::vector<double> Judge::decoded(const Results& results) const {
  const int words = words_for(results.count);
  std::vector<std::byte> codes(words * kWordLanes * stored().bytes);
  std::memcpy(codes.data(), results.actual, results.count * stored().bytes);
  std::vector<double> values(words * kWordLanes);
  kernels_.decode(stored(), codes.data(), words, values.data());
  if (results.may_dwarf_references) enlarge_opposed(format(), results, values.data());
  return values;
}

Verdicts Judge::run(Request request, int count) const {
  Verdicts verdicts{std::vector<std::uint8_t>(count + kBlockLanes), {}};
  request.shape = {count};
  request.goal = Goal::kMismatches;
  request.marks = verdicts.failed.data();
  verdicts.tally = compare(request, {kernels_, 1, {}});
  return verdicts;
}

Verdicts Judge::judge(const Results& results, const std::uint8_t* right) const {
  if (results.fractions) return judge_with_fractions(results, right);
  const int count = results.count;
  if (format().bits == 64 && errs_near_zero(results)) {
    const std::vector<double> none(count);
    Results whole = results;
    whole.fractions = none.data();
    return judge_with_fractions(whole, right);
  }
  Request request = request_;
  request.actual = row(results.actual, stored(), count);
  request.expected = row(results.expected, count);
  if (!uses_bits_ && !results.may_dwarf_references) return run(std::move(request), count);

  // Bits compare only within one type. A right result becomes its own reference.
  const std::vector<double> actual = decoded(results);
  std::vector<double> expected(results.expected, results.expected + count);
  for (int lane = 0; uses_bits_ && lane < count; ++lane) {
    if (right[lane]) expected[lane] = actual[lane];
    // A result that is held in a wider type can equal a reference that it should have rounded.
    if (!right[lane] && std::memcmp(&expected[lane], &actual[lane], sizeof(double)) == 0) {
      expected[lane] = actual[lane] == 0 ? -actual[lane] : std::nextafter(actual[lane], 0.0);
    }
  }
  request.actual = row(actual.data(), count);
  request.expected = row(expected.data(), count);
  return run(std::move(request), count);
}

Verdicts Judge::judge_with_fractions(const Results& results, const std::uint8_t* right) const {
  const int count = results.count;
  std::vector<double> actual = decoded(results), expected(count), tails(count);
  std::vector<std::uint8_t> is_tiny(count);
  for (int lane = 0; lane < count; ++lane) {
    const bool is_own = uses_bits_ && right[lane];
    const double cut = is_own ? actual[lane] : results.expected[lane];
    const double fraction = is_own ? 0 : results.fractions[lane];
    is_tiny[lane] = std::abs(cut) < kTiny && std::abs(actual[lane]) < kTiny;
    const double scale = is_tiny[lane] ? power_of_two(kMagnified) : 1;
    const double tail =
        fraction == 0 ? 0 : std::copysign(ulp(format(), cut) * scale * fraction, cut);
    actual[lane] *= scale;
    expected[lane] = cut == 0 && fraction != 0 ? tail : cut * scale;
    tails[lane] = cut == 0 ? 0 : tail;
    // Equal bits would pass the rule, although the true value rounds to the next float.
    if (uses_bits_ && !is_own && actual[lane] == expected[lane] && tail != 0) {
      const double next = std::nextafter(cut, std::copysign(INFINITY, cut)) * scale;
      tails[lane] -= next - expected[lane];
      expected[lane] = next;
    }
  }

  Request request = request_;
  request.actual = row(actual.data(), count);
  request.expected = row(expected.data(), count);
  request.tails = row(tails.data(), count);
  request.selectors = {{row(is_tiny.data(), *find_format("bool"), count), true}};
  Verdicts verdicts = run(request, count);

  const Rule rule = magnified(*request.rule);
  Format larger = format();
  larger.min_exponent += kMagnified;
  request.rule = &rule;
  request.format = &larger;
  request.selectors[0].selects_zeros = false;
  Verdicts tiny = run(std::move(request), count);
  for (Mismatch& found : tiny.tally.worst) {
    for (double* size : {&found.error, &found.allowed, &found.rank.severity.error}) {
      *size = std::ldexp(*size, -kMagnified);
    }
  }
  verdicts.tally.merge(tiny.tally);
  for (int lane = 0; lane < count; ++lane) verdicts.failed[lane] |= tiny.failed[lane];
  return verdicts;
}

// Between the two ends of its slack a reference moves a verdict only one way. The exceptions are a
// result that lies between them, and the edges that Kernels::grade finds.
std::vector<int> Judge::doubts(const Results& results, const std::uint8_t* right,
                               const Verdicts& verdicts) const {
  const int count = results.count;
  const double* expected = results.expected;
  const auto judge_at_an_end = [&](double way) {
    const std::unique_ptr<double[]> moved(new double[count]);
    kernels_.move_references(expected, count, way * results.slack, moved.get());
    return judge({count, results.actual, moved.get(), nullptr, 0, results.may_dwarf_references},
                 right);
  };
  const Verdicts inner = judge_at_an_end(-1), outer = judge_at_an_end(1);
  if (inner.tally.mismatches + outer.tally.mismatches + verdicts.tally.mismatches == 0) return {};

  const bool may_fail_between = sure_ulps_ < std::ldexp(results.slack, format().fraction_bits + 2);
  const std::vector<double> actual = may_fail_between ? decoded(results) : std::vector<double>();
  std::vector<int> lanes;
  for (int begin = 0; begin < count; begin += kBlockLanes) {
    const auto failed = [&](const Verdicts& x) {
      return kernels_.nonzero_bytes(reinterpret_cast<const std::byte*>(&x.failed[begin]),
                                    kBlockWords);
    };
    const LaneSet always = failed(inner) & failed(verdicts) & failed(outer);
    const LaneSet ever = failed(inner) | failed(verdicts) | failed(outer);
    for_each_lane(ever & ~always, [&](int lane) { lanes.push_back(begin + lane); });
    for_each_lane(may_fail_between ? always : LaneSet{}, [&](int lane) {
      lane += begin;
      const double reach = std::abs(expected[lane]) * results.slack + kLeastReference;
      if (std::abs(actual[lane] - expected[lane]) < reach) lanes.push_back(lane);
    });
  }
  return lanes;
}

}  // namespace ulpcheck::sweep
