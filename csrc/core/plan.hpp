// Validates a request, and settles everything that is the same for every block.
#pragma once

#include <optional>
#include <vector>

#include "core/request.hpp"
#include "core/walk.hpp"

namespace ulpcheck {

// A tensor that the check reads, cut down to the region.
struct Operand {
  enum class Role { kValues, kMask, kInvertedMask, kBounds };

  const char* name;  // For messages.
  Role role;
  Tensor tensor;
};

// A rule, applied to the format under test.
struct Test {
  const Rule* rule;
  std::vector<Test> members;
  Criterion criterion{};
  int bounds = -1;  // The number of its operand of bounds, if it has one.
};

// Shared by all threads. It borrows the request's rules.
class Plan {
 public:
  static constexpr int kActual = 0, kExpected = 1;

  explicit Plan(const Request& request);

  const Tensor& actual() const { return operands[kActual].tensor; }
  const Tensor& expected() const { return operands[kExpected].tensor; }
  bool complex() const { return actual().complex || expected().complex; }

  // Operand n is track n of the walk. One more track follows them.
  int index_track() const { return static_cast<int>(operands.size()); }

  // The position in the whole tensor of the element at this offset on the index track.
  Dims position(std::int64_t index) const;

  const Format& format;
  const Precision precision;
  const Region region;
  std::vector<Operand> operands;
  Test rule;
  std::optional<Test> cap;
  Walk walk;
  bool identical_bytes_pass;  // Whether a block that equals its reference needs no decoding.

 private:
  int add_operand(const char* name, Operand::Role role, Tensor tensor, const Dims& shape);
  Test apply(const Rule& rule, const Dims& shape);
  Walk lay_out() const;
};

}  // namespace ulpcheck
