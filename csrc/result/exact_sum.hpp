// A sum of doubles with no rounding, so that the order of its terms does not matter.
#pragma once

#include <cstdint>
#include <vector>

namespace ulpcheck {

class ExactSum {
 public:
  void add(double term);
  void add(const ExactSum& other);

  // Within a few ULPs of the true sum, and the same for the same terms.
  double value() const;

  // For sending the sum to another process.
  template <typename Archive>
  void transfer(Archive& archive) {
    archive(digits_, terms_since_carry_, non_finite_);
  }

 private:
  void carry();

  // Base 2^32, starting at the smallest subnormal. Empty until there is a term.
  std::vector<std::int64_t> digits_;
  int terms_since_carry_ = 0;
  double non_finite_ = 0;
};

}  // namespace ulpcheck
