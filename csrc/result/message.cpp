#include "result/message.hpp"

#include <charconv>

#include "model/errors.hpp"
#include "model/integer.hpp"
#include "platform/fp_mode.hpp"

namespace ulpcheck {
namespace {

// The shortest decimal that round-trips.
std::string shortest(double x) {
  char digits[32];
  return {digits, std::to_chars(digits, digits + sizeof digits, x).ptr};
}

std::string written(const Value& value) {
  if (value.complex)
    return sentence("(", shortest(value.real), ", ", shortest(value.imaginary), ")");
  if (is_float(value.format())) return shortest(value.real);
  const Integer n = read_integer(value.format(), value.code.data());
  return n < 0 ? std::to_string(static_cast<std::int64_t>(n))
               : std::to_string(static_cast<std::uint64_t>(n));
}

std::string line_for(const char* label, const Mismatch& found) {
  const bool look_alike = sentence(found.error) == sentence(found.allowed);
  const auto distance = [&](double x) { return look_alike ? shortest(x) : sentence(x); };
  return sentence("\n  ", label, " at ", to_text(found.position), ": ", written(found.actual),
                  ", expected ", written(found.expected), "; error ", distance(found.error),
                  ", allowed ", distance(found.allowed));
}

}  // namespace

std::string describe(const Tally& tally, const Verdict& verdict) {
  return in_default_fp_mode([&] {
    std::string text = sentence(tally.mismatches, " of ", tally.checked, " elements fail");
    if (tally.nan_mismatches || tally.inf_mismatches) {
      text += sentence(" (", tally.nan_mismatches, " with a NaN, ", tally.inf_mismatches,
                       " with an infinity)");
    }
    if (tally.cap_mismatches) text += sentence(", and ", tally.cap_mismatches, " fail the cap");
    const Maxima& maxima = tally.maxima;
    text += sentence("\n  largest finite error: ", maxima.max_abs_error, " absolute, ",
                     maxima.max_rel_error, " relative, ", maxima.max_ulp_error, " ULP");
    for (const Statistic& statistic : verdict.statistics) {
      text += sentence("\n  ", statistic.name, " test ",
                       statistic.passed ? "passes: " : "fails: ", statistic.value, ", limit ",
                       statistic.limit);
    }
    if (tally.first) text += line_for("first", *tally.first);
    for (std::size_t i = 0; tally.mismatches > 1 && i < tally.worst.size(); ++i) {
      text += line_for(i == 0 ? "worst" : "     ", tally.worst[i]);
    }
    if (const auto& found = tally.first_beyond_cap) text += line_for("cap  ", *found);
    if (tally.flushed_mismatches) {
      text += sentence("\n  ", tally.flushed_mismatches,
                       " of the mismatches would pass if subnormals could be flushed to zero");
    }
    return text;
  });
}

}  // namespace ulpcheck
