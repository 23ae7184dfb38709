#include "cuda/plan.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>

#include "model/errors.hpp"
#include "platform/isa.hpp"

namespace ulpcheck::cuda {
namespace {

constexpr int kWidestLoad = 16;  // Bytes.
constexpr int kStepBytes = 64;   // Roughly the bytes of loads that a thread keeps in flight.

bool is_byte_float(const Format& format) { return is_float(format) && format.bytes == 1; }

// The width of a float that holds every value of the format exactly.
int bytes_to_hold(const Format& format) { return format.bytes * (is_float(format) ? 1 : 2); }

const char* storage_of(const Format& format) {
  if (format.kind == Kind::kBool) return "kBool";
  if (!is_float(format)) return format.kind == Kind::kSigned ? "kSigned" : "kUnsigned";
  if (format.bytes == 2) return format.fraction_bits == 7 ? "kBfloat16" : "kFloat16";
  return format.bytes == 1 ? "kByteFloat" : "kWideFloat";
}

const char* role_of(const Operand& operand) {
  using enum Operand::Role;
  if (operand.role == kValues) return "kSide";
  if (operand.role == kBounds) return "kBounds";
  return operand.role == kMask ? "kMask" : "kInvertedMask";
}

void list_single_rules(const RuleNode& node, std::vector<const RuleNode*>& singles) {
  if (node.members.empty()) singles.push_back(&node);
  for (const RuleNode& member : node.members) list_single_rules(member, singles);
}

// The sums of a whole-tensor rule would differ from the host's in their last bits, and TOSA's
// formulas call the host's pow().
bool is_covered(const RuleNode* node) {
  const Rule& rule = *node->rule;
  return rule.whole == Rule::WholeTensor::kNone && !is_tosa(rule.params) && rule.wrap <= UINT64_MAX;
}

bool is_readable(const Operand& operand, const View& view) {
  const Format& format = *operand.tensor.format;
  const auto is_aligned = [&](std::int64_t bytes) { return bytes % format.bytes == 0; };
  return !operand.tensor.complex && format.bits >= 8 && is_aligned(view.address) &&
         std::ranges::all_of(view.strides, is_aligned);
}

// Whether |error| <= limit suffices to pass, as LimitPrefilter assumes. For Ulp this excludes
// Underflow::kBand and values beyond the format's range, which tfloat32's storage can hold.
bool only_limits_errors(const Plan& plan, const RuleNode& node) {
  const RuleParams& params = node.applied.params;
  if (!node.members.empty()) {
    return std::ranges::all_of(node.members,
                               [&](const RuleNode& x) { return only_limits_errors(plan, x); });
  }
  return limits_the_difference(params) ||
         (params.formula == Formula::kUlp && params.underflow != Underflow::kBand &&
          &plan.format == plan.actual().format && &plan.format != find_format("tfloat32"));
}

std::string type_of(const RuleNode& node) {
  const Rule& rule = *node.rule;
  if (node.members.empty()) {
    return sentence("Single<", node.number, ", Formula{", static_cast<int>(rule.params.formula),
                    "}, ", node.bounds, ", ", rule.bitwise, ", ", rule.wrap != 0, ">");
  }
  std::string type = type_of(node.members[0]);
  for (const RuleNode& member : std::span(node.members).subspan(1)) {
    type =
        sentence("Joined<", rule.join == Rule::Join::kAll, ", ", type, ", ", type_of(member), ">");
  }
  return type;
}

// Fills in the extents, origins and strides. Returns the number of axes, or 0 if above kMaxAxes.
int lay_out(const Plan& plan, const std::vector<View>& views, Launch& launch) {
  const Dims index_strides = c_order_strides(plan.shape, 1);
  std::vector<const Dims*> tracks;
  for (const View& view : views) tracks.push_back(&view.strides);
  tracks.push_back(&index_strides);
  const Walk walk(plan.region.shape, tracks, plan.lead(), 1 - plan.lead());
  const std::vector<Walk::Axis>& axes = walk.axes();
  if (std::ssize(axes) > kMaxAxes) return 0;

  for (std::size_t track = 0; track < tracks.size(); ++track) {
    const bool is_index = track == views.size();
    const std::size_t row = is_index ? kIndexTrack : track;
    launch.origins[row] =
        (is_index ? 0 : views[track].address) + plan.offset_of_region(*tracks[track]);
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
      launch.extents[axis] = axes[axis].extent;
      launch.strides[row][axis] = axes[axis].strides[track];
    }
  }
  return static_cast<int>(axes.size());
}

// Whether one aligned load reads each pack of this many lanes.
bool is_packed(const Launch& launch, int operand, int bytes, int lanes) {
  const auto is_aligned = [&](std::int64_t offset) { return offset % (bytes * lanes) == 0; };
  const std::span strides = launch.strides[operand];
  return strides[0] == bytes && is_aligned(launch.origins[operand]) &&
         std::ranges::all_of(strides.subspan(1), is_aligned);
}

// Elements per vector load. It is 1 if a pack would straddle two rows, or if neither side is
// contiguous and aligned, so that the threads of a warp still read neighbouring elements.
int lanes_of_a_pack(const KernelPlan& plan, int axes) {
  const Launch& launch = plan.launch;
  int widest = plan.formats[kActual]->bytes;
  for (int operand = 0; operand < std::ssize(plan.formats); ++operand) {
    if (launch.strides[operand][0] != 0) widest = std::max(widest, plan.formats[operand]->bytes);
  }
  const int lanes = kWidestLoad / widest;
  const auto side_is_packed = [&](int side) {
    return is_packed(launch, side, plan.formats[side]->bytes, lanes);
  };
  const bool fills_rows = axes == 1 || launch.extents[0] % lanes == 0;
  return fills_rows && (side_is_packed(kActual) || side_is_packed(kExpected)) ? lanes : 1;
}

Mismatch mismatch_of(const KernelPlan& plan, const Miss& miss) {
  const auto value_of = [&](int side) {
    Value value{.real = miss.values[side], .format_row = row_of(*plan.formats[side])};
    std::memcpy(value.code.data(), &miss.codes[side], sizeof miss.codes[side]);
    return value;
  };
  return {miss.rank,  value_of(kActual), value_of(kExpected),
          miss.error, miss.allowed,      miss.ulp_error,
          {}};
}

}  // namespace

std::optional<KernelPlan> plan_kernel(const Plan& plan, const std::vector<View>& views,
                                      int processors) {
  if (views.size() != plan.operands.size()) throw InvalidValue("each operand needs a view");
  std::vector<const RuleNode*> singles;
  list_single_rules(plan.rule, singles);
  if (plan.cap) list_single_rules(*plan.cap, singles);
  const Request& request = plan.request;
  const std::int64_t elements = size_in_bytes(plan.region.shape, 1).value_or(0);
  if (elements == 0 || std::ssize(views) > kMaxOperands || std::ssize(singles) > kMaxSingleRules ||
      adds_allowances(*request.rule) || (request.cap && adds_allowances(*request.cap)) ||
      request.histogram_steps || !std::ranges::all_of(singles, is_covered) ||
      !std::ranges::equal(plan.operands, views, is_readable)) {
    return {};
  }

  KernelPlan kernel{};
  kernel.shape = plan.shape;
  for (const Operand& operand : plan.operands) kernel.formats.push_back(operand.tensor.format);
  Launch& launch = kernel.launch;
  const int axes = lay_out(plan, views, launch);
  if (axes == 0) return {};
  launch.elements = elements;
  launch.precision = plan.precision;
  for (const RuleNode* node : singles) {
    launch.applied_rules[node->number] = node->applied;
    launch.periods[node->number] = static_cast<std::uint64_t>(node->rule->wrap);
  }
  launch.maxima_so_far = plan.maxima_so_far;
  launch.identical_bytes_pass = plan.fast_paths.identical_bytes_pass;
  launch.probes_zero_output = plan.zero_budget.has_value();
  launch.zero_budget = plan.zero_budget.value_or(0);

  const int lanes = lanes_of_a_pack(kernel, axes);
  std::string operands;
  int pack_bytes = 0;  // In registers: an element loaded on its own takes at least 4 bytes.
  for (int number = 0; number < std::ssize(views); ++number) {
    const Format& format = *kernel.formats[number];
    const bool packed = is_packed(launch, number, format.bytes, lanes);
    pack_bytes += packed ? std::max(4, lanes * format.bytes) : lanes * std::max(4, format.bytes);
    operands +=
        sentence("  {Role::", role_of(plan.operands[number]), ", Storage::", storage_of(format),
                 ", ", format.bytes, ", ", packed, "},  // ", format.name, "\n");
  }
  const int packs = std::clamp(kStepBytes / pack_bytes, 1, 32 / lanes);
  const bool measures_tolerance = plan.maxima_so_far.tolerance_used < 1;
  const int side_bytes =
      std::max({4, bytes_to_hold(*plan.actual().format), bytes_to_hold(*plan.expected().format)});
  const bool has_limits =
      side_bytes <= 8 && !measures_tolerance && only_limits_errors(plan, plan.rule);
  kernel.variant =
      sentence("constexpr Operand kOperands[] = {\n", operands, "};\n",
               "constexpr int kAxes = ", axes, ", kPackLanes = ", lanes, ", kStepPacks = ", packs,
               ", kPrefilterBits = ", has_limits ? 8 * side_bytes : 0, ";\n",
               "constexpr bool kSameType = ", same_type(plan.actual(), plan.expected()),
               ", kMeasuresTolerance = ", measures_tolerance, ", kHasCap = ", plan.cap.has_value(),
               ";\n", "using Rule = ", type_of(plan.rule), ";\n",
               "using Cap = ", plan.cap ? type_of(*plan.cap) : "Rule", ";\n");

  const std::int64_t block_elements = kBlockThreads * lanes * packs;
  kernel.blocks = static_cast<int>(std::min<std::int64_t>((elements - 1) / block_elements + 1,
                                                          processors * kBlocksPerProcessor));
  return kernel;
}

std::string source_of(const KernelPlan& plan) {
  std::string tables;
  for (const Format* format : plan.formats) {
    tables += "  {";
    if (is_byte_float(*format)) {
      std::uint8_t codes[256];
      double values[256];
      std::iota(std::begin(codes), std::end(codes), 0);
      select_kernels().decode(*format, reinterpret_cast<const std::byte*>(codes), 256 / kWordLanes,
                              values);
      for (const double value : values) {
        tables += sentence(std::bit_cast<std::uint32_t>(static_cast<float>(value)), ",");
      }
    }
    tables += "},\n";
  }
  return sentence("#include \"cuda/device/variant.cuh\"\nnamespace ulpcheck::cuda {\n",
                  plan.variant, "__device__ const unsigned kByteValues[][256] = {\n", tables,
                  "};\n}\n#include \"cuda/device/kernel.cuh\"\n");
}

std::optional<Tally> tally_of(const KernelPlan& plan, const Totals& totals,
                              std::span<const Extremes> extremes) {
  // If the kernel had not run, the zeroed totals would read as a pass.
  if (totals.finished_blocks != static_cast<unsigned>(plan.blocks)) {
    throw std::runtime_error(sentence("the GPU finished ", totals.finished_blocks, " of the ",
                                      plan.blocks, " blocks of the check"));
  }
  if (totals.needs_host) return {};

  Tally tally;
  tally.checked = totals.checked;
  tally.mismatches = totals.mismatches;
  tally.nan_mismatches = totals.nan_mismatches;
  tally.inf_mismatches = totals.inf_mismatches;
  tally.flushed_mismatches = totals.flushed_mismatches;
  tally.cap_mismatches = totals.cap_mismatches;
  tally.zero_probe = {plan.launch.probes_zero_output,
                      static_cast<std::int64_t>(totals.zero_mismatches), totals.has_nonzero != 0,
                      totals.has_number != 0};
  tally.maxima = {plan.launch.maxima_so_far};  // The errors come with their indices, below.
  tally.maxima.merge({{.tolerance_used = std::bit_cast<Maxima>(totals.maxima).tolerance_used}});

  const auto keep_earlier = [&](std::optional<Mismatch>& kept, const Miss& miss) {
    if (miss.rank.index < (kept ? kept->rank.index : kNoIndex)) kept = mismatch_of(plan, miss);
  };
  for (const Extremes& found : extremes) {
    tally.maxima.merge(found.peaks);
    keep_earlier(tally.first, found.first);
    keep_earlier(tally.first_beyond_cap, found.first_beyond_cap);
    for (const Miss& miss : found.worst) {
      if (miss.rank.index != kNoIndex) tally.add_to_worst(mismatch_of(plan, miss));
    }
  }
  tally.locate(plan.shape);
  return tally;
}

}  // namespace ulpcheck::cuda
