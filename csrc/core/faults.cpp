#include "core/faults.hpp"

#include <cmath>

#include "core/errors.hpp"
#include "core/lane_set.hpp"

namespace ulpcheck {
namespace {

void record_stray_bits(const BlockReader& reader, int operand, Summary& summary) {
  const Stage& stage = reader.stage(operand);
  for_each_lane(reader.selected(), [&](int lane) {
    const auto code = static_cast<std::uint8_t>(*stage.code(lane));
    if (has_stray_bits(*stage.tensor().format, code)) {
      summary.add_fault({reader.index(lane), operand, true, static_cast<double>(code)});
    }
  });
}

void record_bad_bounds(const BlockReader& reader, int operand, const LaneSet& lanes,
                       Summary& summary) {
  const Stage& expected = reader.expected();
  for_each_lane(lanes, [&](int lane) {
    const double bound = reader.stage(operand).real()[lane];
    const bool nan_reference =
        std::isnan(expected.real()[lane]) || std::isnan(expected.imaginary()[lane]);
    if (bound < 0 || (std::isnan(bound) && !nan_reference)) {
      summary.add_fault({reader.index(lane), operand, false, bound});
    }
  });
}

}  // namespace

LaneSet find_doubtful_bounds(const Plan& plan, const Kernels& kernels, const BlockReader& reader) {
  LaneSet doubtful{};
  for (const int operand : plan.bounds) {
    if (plan.operands[operand].role != Operand::Role::kBounds) continue;
    const Stage& bounds = reader.stage(operand);
    const LaneSet valid = kernels.in_range(bounds.real(), 0, INFINITY, reader.words());
    doubtful = doubtful | (reader.selected() & ~valid);
  }
  return doubtful;
}

void record_faults(const Plan& plan, const BlockReader& reader, const LaneSet& doubtful_bounds,
                   Summary& summary) {
  if (summary.fault && summary.fault->index < reader.lowest_index()) return;
  for (const int operand : plan.bounds) {
    if (plan.operands[operand].role != Operand::Role::kBounds) continue;
    record_bad_bounds(reader, operand, doubtful_bounds, summary);
  }
  for (const int operand : {Plan::kActual, Plan::kExpected}) {
    const Stage& stage = reader.stage(operand);
    if (stage.tensor().format->bits < 8 && !stage.ordinary())
      record_stray_bits(reader, operand, summary);
  }
}

std::string describe(const Plan& plan, const Fault& fault) {
  const Operand& operand = plan.operands[fault.operand];
  const Format& format = *operand.tensor.format;
  const std::string position = to_text(position_of(fault.index, plan.shape));
  if (!fault.stray_bits) {
    return sentence(operand.name, " must be zero or positive, but has ", fault.value, " at index ",
                    position);
  }
  return sentence(operand.name, " has the byte 0x", std::hex, static_cast<int>(fault.value),
                  std::dec, " at index ", position, ", but ", format.name, " uses only the low ",
                  format.bits, " bits; if the data is packed, unpack it to one value a byte");
}

}  // namespace ulpcheck
