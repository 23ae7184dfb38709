#include "sweep/bins.hpp"

#include <cmath>
#include <utility>

namespace ulpcheck::sweep {
namespace {

double least_normal(const Format& format) {
  return format.fields == Fields::kFixedPoint ? 0 : power_of_two(format.min_exponent);
}

// How many NaNs of each sign have a clear first fraction bit.
Ordinal signalling_nans(const Format& format) {
  return format.specials == Specials::kIeee ? (Ordinal{1} << (format.fraction_bits - 1)) - 1 : 0;
}

InputKind kind_of(const NumberLine& line, Ordinal ordinal) {
  using enum InputKind;
  const double size = std::abs(line.value(ordinal));
  if (std::isnan(size)) {
    const Ordinal from_the_end = std::min(ordinal, line.last() - ordinal);
    const Ordinal signalling = signalling_nans(line.format());
    return signalling > 0 && from_the_end > signalling ? kSignallingNan : kQuietNan;
  }
  if (std::isinf(size)) return kInfinite;
  return size == 0 ? kZero : size < least_normal(line.format()) ? kSubnormal : kNormal;
}

}  // namespace

Bins::Bins(const NumberLine& line, std::vector<Ordinal> starts)
    : starts_(std::move(starts)), last_(line.last()) {
  const Ordinal quiet = signalling_nans(line.format()) + 1;
  starts_.insert(starts_.end(), {0, quiet, last_ - quiet + 1});
  for (const double size : {0.0, least_normal(line.format()), double{INFINITY}}) {
    for (const double edge : {-size, size}) {
      starts_.insert(starts_.end(), {line.first_from(edge, false), line.first_from(edge, true)});
    }
  }
  std::erase_if(starts_, [&](Ordinal ordinal) { return ordinal > last_; });
  std::ranges::sort(starts_);
  starts_.erase(std::unique(starts_.begin(), starts_.end()), starts_.end());
  for (const Ordinal ordinal : starts_) kinds_.push_back(kind_of(line, ordinal));
}

}  // namespace ulpcheck::sweep
