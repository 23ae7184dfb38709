// The tables for an 8-bit float on both sides. They hold the limits of kernels/prefilter_f64.hpp,
// tried on the codes on either side of each reference in turn. Their differences are exact.
#include <algorithm>
#include <cmath>
#include <utility>

#include "engine/fast_paths/limits.hpp"

namespace ulpcheck {
namespace {

// The finite codes in order of value, with the windows that they allow.
class ByteLine {
 public:
  explicit ByteLine(const Format& format)
      : largest_(static_cast<int>(largest_code(format))),
        least_(format.specials == Specials::kNanAtNegativeZero ? 1 : -1 - largest_) {
    for (int code = 1; code <= largest_; ++code) {
      values_[kZero + code] = value(code - 1) + ulp(format, value(code - 1));
      values_[kZero - 1 - code] = -value(code);
    }
  }

  // Has only finite codes that are within limit_at(e) of e.
  template <typename Limit>
  ByteReach only_within(Limit limit_at) const {
    ByteReach reach{};
    for (int row = least_ > 0; 8 * row + 7 <= largest_; ++row) {
      int below = 255, above = 255, first = least_, last = largest_;
      for (int code = 8 * row; code < 8 * row + 8; ++code) {
        const auto [low, high] = places_within(limit_at(value(code)), code);
        below = std::min(below, code - low), above = std::min(above, high - code);
        first = std::max(first, low), last = std::min(last, high);
      }
      set(reach.moving, row, -below, above);
      set(reach.fixed, row, first, last);
    }
    return reach;
  }

  // Has every finite code that is within limit_at(e) of e. Where no window can, `outer` is emptied.
  template <typename Limit>
  ByteWindows all_within(Limit limit_at, ByteReach& outer) const {
    ByteWindows windows{};
    for (int row = least_ > 0; 8 * row + 7 <= largest_; ++row) {
      int below = 0, above = 0;
      for (int code = 8 * row; code < 8 * row + 8; ++code) {
        const auto [low, high] = places_within(limit_at(value(code)), code);
        below = std::max(below, code - low), above = std::max(above, high - code);
      }
      set(windows, row, -below, above);
      if (below + above >= 255) outer.moving.count[row] = outer.fixed.count[row] = 0;
    }
    return windows;
  }

 private:
  static void set(ByteWindows& windows, int row, int first, int last) {
    windows.below[row] = static_cast<std::uint8_t>(-first);
    windows.count[row] = static_cast<std::uint8_t>(std::max(last - first + 1, 0));
  }

  // The first and the last of the places whose values are within `limit` of this one's.
  std::pair<int, int> places_within(double limit, int place) const {
    const double *zero = values_ + kZero, e = value(place);
    const auto is_too_low = [&](double x) { return e - x > limit; };
    const auto is_not_too_high = [&](double x) { return !(x - e > limit); };
    const double* first = std::partition_point(zero + least_, zero + place, is_too_low);
    const double* end =
        std::partition_point(zero + place + 1, zero + largest_ + 1, is_not_too_high);
    return {static_cast<int>(first - zero), static_cast<int>(end - zero) - 1};
  }

  double value(int place) const { return values_[kZero + place]; }

  static constexpr int kZero = 128;  // Where +0 is among the values. -0 has the place -1.
  const int largest_, least_;
  double values_[2 * kZero] = {};
};

bool is_close(const RuleParams& params) { return params.formula == Formula::kClose; }

double close_allowance(const RuleParams& params, double reference) {
  return params.absolute + (reference > 0 ? params.relative * reference : 0);
}

double limit_within(const SafeLimits& safe, const RuleParams& params, double reference) {
  const double binade = reference > 0 ? power_of_two(ilog2(reference)) : 0;
  return std::min({safe.absolute, std::max(safe.per_binade * binade, safe.floor),
                   is_close(params) && reference == 0 ? DBL_MAX : safe.relative * reference});
}

}  // namespace

ByteLimits make_byte_limits(const AppliedRule& applied, const Maxima& maxima,
                            const Format& format) {
  const RuleParams& params = applied.params;
  const SafeLimits safe = make_safe_limits(applied, maxima);
  const auto safe_error = [&](double e) {
    const double allowed = usable(params.absolute + usable(params.relative) * e) * safe.share;
    return std::min(limit_within(safe, params, e), is_close(params) ? allowed : DBL_MAX);
  };
  return {ByteLine(format).only_within(safe_error),
          static_cast<std::uint8_t>(last_equal_code(params, format))};
}

ByteFailureLimits make_byte_failure_limits(const AppliedRule& applied, const Maxima& maxima,
                                           const Format& format, const Bar& bar) {
  const RuleParams& params = applied.params;
  const FailureLimits sure = make_failure_limits(applied, maxima, bar);
  const auto unit_at = [&](double e) {
    return is_close(params) ? close_allowance(params, e) : ulp(format, e);
  };
  const auto may_pass = [&](double e) {
    return is_close(params) ? unit_at(e)
                            : unit_at(e) * sure.fails_beyond + (e * 0x1p-50 + sure.margin);
  };
  const auto ordinary = [&](double e) {
    const double unit = usable(unit_at(e));
    const double tied = std::isinf(sure.tied_up_to)
                            ? sure.tied_error
                            : std::min(unit * sure.tied_up_to, sure.tied_error);
    return std::min(limit_within(sure.maxima, params, e),
                    std::max(unit * sure.ordinary_up_to, tied));
  };
  const ByteLine line(format);
  ByteReach outer = line.only_within(ordinary);
  const ByteWindows inner = line.all_within(may_pass, outer);
  return {make_byte_limits(applied, maxima, format), inner, outer};
}

}  // namespace ulpcheck
