// The tables for an 8-bit float on both sides. They hold the limits of kernels/prefilter_f64.hpp,
// tried on the codes on either side of each reference in turn. Their differences are exact.
#include <cmath>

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
      magnitudes_[code] = magnitudes_[code - 1] + ulp(format, magnitudes_[code - 1]);
    }
  }

  // Has only finite codes that are within limit_at(e) of e.
  template <typename Limit>
  ByteWindows only_within(Limit limit_at) const {
    ByteWindows windows{};
    for (int row = least_ > 0; 8 * row + 7 <= largest_; ++row) {
      int below = 8 * row - least_, above = largest_ - (8 * row + 7);
      for (int code = 8 * row; code < 8 * row + 8; ++code) {
        const double limit = limit_at(value(code));
        while (value(code) - value(code - below) > limit) --below;
        while (value(code + above) - value(code) > limit) --above;
      }
      windows.below[row] = static_cast<std::uint8_t>(below);
      windows.count[row] = static_cast<std::uint8_t>(below + 1 + above);
    }
    return windows;
  }

  // Has every code of `outer` that is within limit_at(e) of e.
  template <typename Limit>
  ByteWindows all_within(Limit limit_at, ByteWindows outer) const {
    for (int row = 0; row < 16; ++row) {
      if (outer.count[row] == 0) continue;
      const int most_below = outer.below[row], most_above = outer.count[row] - 1 - most_below;
      int below = 0, above = 0;
      for (int code = 8 * row; code < 8 * row + 8; ++code) {
        const double limit = limit_at(value(code));
        while (below < most_below && !(value(code) - value(code - below - 1) > limit)) ++below;
        while (above < most_above && !(value(code + above + 1) - value(code) > limit)) ++above;
      }
      outer.below[row] = static_cast<std::uint8_t>(below);
      outer.count[row] = static_cast<std::uint8_t>(below + 1 + above);
    }
    return outer;
  }

 private:
  double value(int place) const {
    return place < 0 ? -magnitudes_[-1 - place] : magnitudes_[place];
  }

  const int largest_, least_;
  double magnitudes_[128] = {0};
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
  const ByteWindows outer = line.only_within(ordinary);
  return {make_byte_limits(applied, maxima, format), line.all_within(may_pass, outer), outer};
}

}  // namespace ulpcheck
