#include "cuda/plan.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>

#include "model/errors.hpp"
#include "platform/isa.hpp"

namespace ulpcheck::cuda {
namespace {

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

const char* name_of(Load load) {
  constexpr const char* kNames[] = {"kElement", "kPack", "kRepeated", "kAcross"};
  return kNames[static_cast<int>(load)];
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
  const bool is_empty = size_in_bytes(plan.region.shape, 1).value_or(0) == 0;
  if (is_empty || std::ssize(views) > kMaxOperands || std::ssize(singles) > kMaxSingleRules ||
      adds_allowances(*request.rule) || (request.cap && adds_allowances(*request.cap)) ||
      request.histogram_steps || !std::ranges::all_of(singles, is_covered) ||
      !std::ranges::equal(plan.operands, views, is_readable)) {
    return {};
  }

  KernelPlan kernel{};
  kernel.shape = plan.shape;
  for (const Operand& operand : plan.operands) kernel.formats.push_back(operand.tensor.format);
  Launch& launch = kernel.launch;
  const std::optional<Layout> layout = lay_out(plan, views, launch);
  if (!layout) return {};
  launch.precision = plan.precision;
  for (const RuleNode* node : singles) {
    launch.applied_rules[node->number] = node->applied;
    launch.periods[node->number] = static_cast<std::uint64_t>(node->rule->wrap);
  }
  launch.maxima_so_far = plan.maxima_so_far;
  launch.identical_bytes_pass = plan.fast_paths.identical_bytes_pass;
  launch.probes_zero_output = plan.zero_budget.has_value();
  launch.lists_extremes = request.goal == Goal::kReport;
  launch.zero_budget = plan.zero_budget.value_or(0);

  std::string operands;
  for (int number = 0; number < std::ssize(views); ++number) {
    const Format& format = *kernel.formats[number];
    operands += sentence("  {Role::", role_of(plan.operands[number]),
                         ", Storage::", storage_of(format), ", ", format.bytes,
                         ", Load::", name_of(layout->loads[number]), "},  // ", format.name, "\n");
  }
  const bool measures_tolerance = plan.maxima_so_far.tolerance_used < 1;
  const int side_bytes =
      std::max({4, bytes_to_hold(*plan.actual().format), bytes_to_hold(*plan.expected().format)});
  // A share of a float64 limit could be subnormal, where no margin covers its rounding.
  const bool has_limits =
      side_bytes <= (measures_tolerance ? 4 : 8) && only_limits_errors(plan, plan.rule);
  kernel.variant =
      sentence("constexpr Operand kOperands[] = {\n", operands, "};\n",
               "constexpr int kAxes = ", layout->axes, ", kPackLanes = ", layout->pack_lanes,
               ", kStepPacks = ", layout->step_packs, ", kTileColumns = ", layout->tile_columns,
               ", kPrefilterBits = ", has_limits ? 8 * side_bytes : 0, ";\n",
               "constexpr bool kSameType = ", same_type(plan.actual(), plan.expected()),
               ", kMeasuresTolerance = ", measures_tolerance, ", kHasCap = ", plan.cap.has_value(),
               ";\n", "using Rule = ", type_of(plan.rule), ";\n",
               "using Cap = ", plan.cap ? type_of(*plan.cap) : "Rule", ";\n");
  kernel.blocks = static_cast<int>(
      std::min<std::uint64_t>((launch.steps - 1) / kBlockWarps + 1,
                              std::min(processors * kBlocksPerProcessor, kMaxBlocks)));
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

std::optional<Tally> tally_of(const KernelPlan& plan, const Result& result) {
  const auto& [totals, extremes] = result;
  // If the kernel had not run, the zeroed totals would read as a pass.
  if (totals.finished_blocks != static_cast<unsigned>(plan.blocks)) {
    throw std::runtime_error(sentence("the GPU finished ", totals.finished_blocks, " of the ",
                                      plan.blocks, " blocks of the check"));
  }
  if (totals.needs_host) return {};

  Tally tally;
  tally.checked = totals.counts[kChecked];
  tally.mismatches = totals.counts[kMismatches];
  tally.nan_mismatches = totals.counts[kNanMismatches];
  tally.inf_mismatches = totals.counts[kInfMismatches];
  tally.flushed_mismatches = totals.counts[kFlushedMismatches];
  tally.cap_mismatches = totals.counts[kCapMismatches];
  tally.zero_probe = {plan.launch.probes_zero_output,
                      static_cast<std::int64_t>(totals.zero_mismatches),
                      totals.counts[kNonzeros] != 0, totals.counts[kNumbers] != 0};
  tally.maxima = {plan.launch.maxima_so_far};  // The errors come with their indices, below.
  tally.maxima.merge({{.tolerance_used = std::bit_cast<Maxima>(totals.maxima).tolerance_used}});
  if (!plan.launch.lists_extremes) return tally;

  tally.maxima.merge(extremes.peaks);
  const auto is_used = [](const Miss& miss) { return miss.rank.index != kNoIndex; };
  if (is_used(extremes.first)) tally.first = mismatch_of(plan, extremes.first);
  if (is_used(extremes.first_beyond_cap)) {
    tally.first_beyond_cap = mismatch_of(plan, extremes.first_beyond_cap);
  }
  for (const Miss& miss : extremes.worst) {
    if (is_used(miss)) tally.add_to_worst(mismatch_of(plan, miss));
  }
  tally.locate(plan.shape);
  return tally;
}

}  // namespace ulpcheck::cuda
