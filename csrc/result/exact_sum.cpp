#include "result/exact_sum.hpp"

#include <algorithm>
#include <cmath>

#include "model/format.hpp"
#include "model/integer.hpp"

namespace ulpcheck {
namespace {

constexpr int kDigitBits = 32;
constexpr int kLeastExponent = -1074;
constexpr int kDigits = 69;  // The range of a double, and 64 bits more for carries.

}  // namespace

void ExactSum::add(double term) {
  if (!std::isfinite(term)) {
    non_finite_ += term;
    return;
  }
  digits_.resize(kDigits);
  const int last_bit = std::max(ilog2(term) - 52, kLeastExponent);
  const int place = last_bit - kLeastExponent;
  Integer bits = Integer{static_cast<std::int64_t>(term / power_of_two(last_bit))}
                 << place % kDigitBits;
  std::int64_t* digit = &digits_[place / kDigitBits];
  for (int i = 0; i < 2; ++i, bits >>= kDigitBits) *digit++ += static_cast<std::uint32_t>(bits);
  *digit += static_cast<std::int64_t>(bits);
  if (++terms_since_carry_ == 1 << 28) carry();
}

void ExactSum::add(const ExactSum& other) {
  non_finite_ += other.non_finite_;
  if (other.digits_.empty()) return;
  digits_.resize(kDigits);
  for (int i = 0; i < kDigits; ++i) digits_[i] += other.digits_[i];
  carry();
}

// Normalises to balanced digits, each within half the base of zero. That form is unique, and has no
// cancellation when the digits are summed.
void ExactSum::carry() {
  for (std::size_t i = 0; i + 1 < digits_.size(); ++i) {
    const std::int64_t kept = static_cast<std::int32_t>(digits_[i]);
    digits_[i + 1] += (digits_[i] - kept) >> kDigitBits;
    digits_[i] = kept;
  }
  terms_since_carry_ = 0;
}

double ExactSum::value() const {
  ExactSum settled = *this;
  settled.carry();
  double sum = 0;
  int exponent = kLeastExponent;
  for (const std::int64_t digit : settled.digits_) {
    sum += std::ldexp(static_cast<double>(digit), exponent);
    exponent += kDigitBits;
  }
  return sum + non_finite_;
}

}  // namespace ulpcheck
