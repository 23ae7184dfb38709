#include "engine/invalid_entries.hpp"

#include <cmath>

#include "kernels/lane_set.hpp"
#include "model/errors.hpp"

namespace ulpcheck {
namespace {

void record_stray_bits(const BlockReader& reader, int operand, Tally& tally) {
  const OperandBuffer& buffer = reader.buffer(operand);
  for_each_lane(reader.selected(), [&](int lane) {
    const auto code = static_cast<std::uint8_t>(*buffer.code(lane));
    if (has_stray_bits(*buffer.tensor().format, code)) {
      tally.add_invalid_entry({reader.index(lane), operand, true, static_cast<double>(code)});
    }
  });
}

void record_bad_bounds(const BlockReader& reader, int operand, const LaneSet& lanes, Tally& tally) {
  const OperandBuffer& expected = reader.expected();
  for_each_lane(lanes, [&](int lane) {
    const double bound = reader.buffer(operand).real()[lane];
    const bool nan_reference =
        std::isnan(expected.real()[lane]) || std::isnan(expected.imaginary()[lane]);
    if (bound < 0 || (std::isnan(bound) && !nan_reference)) {
      tally.add_invalid_entry({reader.index(lane), operand, false, bound});
    }
  });
}

}  // namespace

LaneSet find_doubtful_bounds(const Plan& plan, const Kernels& kernels, const BlockReader& reader) {
  LaneSet doubtful{};
  for (const int operand : plan.bounds) {
    if (plan.operands[operand].role != Operand::Role::kBounds) continue;
    const OperandBuffer& bounds = reader.buffer(operand);
    const LaneSet valid = kernels.in_range(bounds.real(), 0, INFINITY, reader.words());
    doubtful = doubtful | (reader.selected() & ~valid);
  }
  return doubtful;
}

void record_invalid_entries(const Plan& plan, const BlockReader& reader,
                            const LaneSet& doubtful_bounds, Tally& tally) {
  if (tally.invalid && tally.invalid->index < reader.lowest_index()) return;
  for (const int operand : plan.bounds) {
    if (plan.operands[operand].role != Operand::Role::kBounds) continue;
    record_bad_bounds(reader, operand, doubtful_bounds, tally);
  }
  for (const int operand : {Plan::kActual, Plan::kExpected}) {
    const OperandBuffer& buffer = reader.buffer(operand);
    if (buffer.tensor().format->bits < 8 && !buffer.ordinary())
      record_stray_bits(reader, operand, tally);
  }
}

std::string describe(const Plan& plan, const InvalidEntry& invalid) {
  const Operand& operand = plan.operands[invalid.operand];
  const Format& format = *operand.tensor.format;
  const std::string position = to_text(position_of(invalid.index, plan.shape));
  if (!invalid.stray_bits) {
    return sentence(operand.name, " must be zero or positive, but has ", invalid.value,
                    " at index ", position);
  }
  return sentence(operand.name, " has the byte 0x", std::hex, static_cast<int>(invalid.value),
                  std::dec, " at index ", position, ", but ", format.name, " uses only the low ",
                  format.bits, " bits; if the data is packed, unpack it to one value a byte");
}

}  // namespace ulpcheck
