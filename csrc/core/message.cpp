#include "core/message.hpp"

#include <charconv>

#include "core/errors.hpp"
#include "core/fp_mode.hpp"
#include "core/integer.hpp"

namespace ulpcheck {
namespace {

// The fewest digits that single out the number.
std::string shortest(double x) {
  char digits[32];
  return {digits, std::to_chars(digits, digits + sizeof digits, x).ptr};
}

std::string written(const Value& value, const Tensor& tensor) {
  if (tensor.complex)
    return sentence("(", shortest(value.real), ", ", shortest(value.imaginary), ")");
  if (is_float(*tensor.format)) return shortest(value.real);
  const Integer n = read_integer(*tensor.format, value.code.data());
  return n < 0 ? std::to_string(static_cast<std::int64_t>(n))
               : std::to_string(static_cast<std::uint64_t>(n));
}

std::string line_for(const char* label, const Mismatch& found, const Tensor& actual,
                     const Tensor& expected) {
  const bool look_alike = sentence(found.error) == sentence(found.allowed);
  const auto distance = [&](double x) { return look_alike ? shortest(x) : sentence(x); };
  return sentence("\n  ", label, " at ", to_text(found.position), ": ",
                  written(found.actual, actual), ", expected ", written(found.expected, expected),
                  "; error ", distance(found.error), ", allowed ", distance(found.allowed));
}

}  // namespace

std::string describe(const Summary& summary, std::span<const Statistic> statistics,
                     const Tensor& actual, const Tensor& expected) {
  return in_default_fp_mode([&] {
    std::string text = sentence(summary.mismatches, " of ", summary.checked, " elements fail");
    if (summary.nan_mismatches || summary.inf_mismatches) {
      text += sentence(" (", summary.nan_mismatches, " with a NaN, ", summary.inf_mismatches,
                       " with an infinity)");
    }
    if (summary.cap_mismatches) text += sentence(", and ", summary.cap_mismatches, " fail the cap");
    const Figures& figures = summary.figures;
    text += sentence("\n  largest finite error: ", figures.max_abs_error, " absolute, ",
                     figures.max_rel_error, " relative, ", figures.max_ulp_error, " ULP");
    for (const Statistic& statistic : statistics) {
      text += sentence("\n  ", statistic.name, " test ",
                       statistic.passed ? "passes: " : "fails: ", statistic.value, ", limit ",
                       statistic.limit);
    }
    if (summary.first) text += line_for("first", *summary.first, actual, expected);
    for (std::size_t i = 0; summary.mismatches > 1 && i < summary.worst.size(); ++i) {
      text += line_for(i == 0 ? "worst" : "     ", summary.worst[i], actual, expected);
    }
    if (const auto& found = summary.first_beyond_cap)
      text += line_for("cap  ", *found, actual, expected);
    if (summary.flushed_mismatches) {
      text += sentence("\n  ", summary.flushed_mismatches,
                       " of the mismatches would pass if subnormals could be flushed to zero");
    }
    return text;
  });
}

}  // namespace ulpcheck
