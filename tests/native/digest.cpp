// Prints a digest of many tallies, which must be the same on every CPU. It needs no Python, so that
// it also runs on emulated CPUs.
#include <algorithm>
#include <bit>
#include <cstdio>
#include <vector>

#include "engine/compare.hpp"
#include "platform/isa.hpp"
#include "random_cases.hpp"

namespace ulpcheck {
namespace {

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

  // Raw sums are taken in float64, and with float32 on both sides in float32.
  const std::vector<float> singles(expected.rbegin(), expected.rend());
  request.allows_raw_sums = true;
  request.histogram_steps.reset();
  for (int round = 0; round < 2; ++round) {
    digest.add(compare(request, {kernels, 3, {}}).raw_sums.estimate(&Moments::cosine, {}).value);
    request.expected = view(singles.data(), *request.actual.format);
    request.expected.shape = request.shape;
    request.expected.strides = {4 * kColumns, 4};
  }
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
  std::printf("digest %016llx\n", digest.value());
}
