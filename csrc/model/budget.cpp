#include "model/budget.hpp"

#include <charconv>

#include "model/errors.hpp"

namespace ulpcheck {

Budget make_budget(std::int64_t mismatches, double fraction) {
  if (mismatches < 0) {
    throw InvalidValue(sentence("max_mismatches must be at least 0, but is ", mismatches));
  }
  if (!(fraction >= 0 && fraction <= 1)) {
    throw InvalidValue(sentence("max_mismatch_fraction must be from 0 to 1, but is ", fraction));
  }
  Budget budget{mismatches};
  if (fraction < 1e-19) return budget;  // Less than one element of any tensor.

  char text[48];
  const char* end = std::to_chars(text, text + sizeof text, fraction, std::chars_format::fixed).ptr;
  budget.numerator = text[0] - '0';
  for (const char* digit = text + 2; digit < end; ++digit) {  // The digits after "0.".
    budget.numerator = 10 * budget.numerator + (*digit - '0');
    budget.denominator *= 10;
  }
  return budget;
}

}  // namespace ulpcheck
