// Python bindings for the rule constructors of model/rule.hpp.
#include <optional>
#include <utility>
#include <vector>

#include "bindings/bindings.hpp"
#include "bindings/request.hpp"
#include "model/rule.hpp"

namespace ulpcheck {
namespace {

// ulpcheck.Within caps the period's magnitude at 2^66, so it fits in 128 bits.
std::optional<Integer> to_period(const std::optional<py::int_>& wrap) {
  if (!wrap) return std::nullopt;
  const auto high = (*wrap >> py::int_(64)).cast<std::int64_t>();
  return (Integer{high} << 64) + PyLong_AsUnsignedLongLongMask(wrap->ptr());
}

}  // namespace

void bind_rules(py::module_& module) {
  py::enum_<Underflow>(module, "Underflow")
      .value("strict", Underflow::kStrict)
      .value("flush", Underflow::kFlush)
      .value("band", Underflow::kBand);
  py::class_<Rule>(module, "Rule")
      .def_property_readonly("judges_whole_tensor",
                             [](const Rule& rule) { return !whole_tensor_rules(rule).empty(); })
      .def_property_readonly("adds_allowances", adds_allowances)
      .def("require_real_bounds", require_real_bounds);
  module.def("ulp_rule", ulp_rule);
  module.def("close_rule", close_rule);
  module.def("exact_rule", exact_rule);
  module.def("abs_error_rule", abs_error_rule);
  module.def("within_rule",
             [](std::optional<double> bound, const std::optional<py::int_>& wrap, bool equal_nan) {
               return within_rule(bound, to_period(wrap), equal_nan);
             });
  module.def("dot_product_rule", dot_product_rule);
  module.def("reduce_product_rule", reduce_product_rule);
  module.def("max_relative_rule", max_relative_rule);
  py::enum_<Rule::WholeTensor>(module, "WholeTensor")
      .value("correlation", Rule::WholeTensor::kCorrelation)
      .value("cosine", Rule::WholeTensor::kCosine)
      .value("relative_norm", Rule::WholeTensor::kRelativeNorm)
      .value("kl_divergence", Rule::WholeTensor::kKlDivergence);
  module.def("moment_rule", moment_rule);
  using Correlations = py::array_t<double, py::array::c_style>;
  module.def("scatter_rule", [](std::optional<std::size_t> output, double limit,
                                const Correlations& correlations) {
    return scatter_rule(output ? &format_at(*output) : nullptr, limit,
                        {correlations.data(), correlations.data() + correlations.size()});
  });
  module.def("joined_rule", [](char sign, std::vector<Rule> members) {
    using enum Rule::Join;
    return joined_rule(sign == '+' ? kSum : sign == '|' ? kAny : kAll, std::move(members));
  });
}

}  // namespace ulpcheck
