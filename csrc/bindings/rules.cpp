// Makes the core's rules for Python.
#include <optional>
#include <utility>
#include <vector>

#include "bindings/arrays.hpp"
#include "bindings/bindings.hpp"
#include "core/rule.hpp"

namespace ulpcheck {
namespace {

// A period is at most 2^66 in size, which ulpcheck._rules.Within sees to.
std::optional<Integer> to_period(const std::optional<py::int_>& wrap) {
  if (!wrap) return std::nullopt;
  const auto high = (*wrap >> py::int_(64)).cast<std::int64_t>();
  return (Integer{high} << 64) + PyLong_AsUnsignedLongLongMask(wrap->ptr());
}

}  // namespace

// A rule borrows its bounds. The Python rule that owns it keeps them alive.
void bind_rules(py::module_& module) {
  py::enum_<Underflow>(module, "Underflow")
      .value("strict", Underflow::kStrict)
      .value("flush", Underflow::kFlush)
      .value("band", Underflow::kBand);
  py::class_<Rule>(module, "Rule")
      .def_property_readonly("judges_whole_tensor",
                             [](const Rule& rule) { return !whole_tests(rule).empty(); });
  module.def("ulp_rule", ulp_rule);
  module.def("close_rule", close_rule);
  module.def("exact_rule", exact_rule);
  module.def("abs_error_rule", [](const Array& bounds, double lower_bound, double normal_divisor,
                                  Underflow underflow, bool equal_nan) {
    return abs_error_rule(borrow(bounds), lower_bound, normal_divisor, underflow, equal_nan);
  });
  module.def("within_rule", [](double bound, const std::optional<py::int_>& wrap, bool equal_nan) {
    return within_rule(bound, to_period(wrap), equal_nan);
  });
  module.def("within_each_rule",
             [](const Array& bound, const std::optional<py::int_>& wrap, bool equal_nan) {
               return within_rule(borrow(bound), to_period(wrap), equal_nan);
             });
  module.def("dot_product_rule", [](const Array& bounds, double ksb, std::int64_t s,
                                    double abs_bound, double variance_error_bound) {
    return dot_product_rule(borrow(bounds), ksb, s, abs_bound, variance_error_bound);
  });
  module.def("reduce_product_rule", [](double n, const std::optional<Array>& bounds) {
    return reduce_product_rule(n, bounds ? std::optional(borrow(*bounds)) : std::nullopt);
  });
  module.def("max_relative_rule", max_relative_rule);
  py::enum_<Rule::Whole>(module, "Whole")
      .value("correlation", Rule::Whole::kCorrelation)
      .value("cosine", Rule::Whole::kCosine)
      .value("relative_norm", Rule::Whole::kRelativeNorm);
  module.def("moment_rule", moment_rule);
  module.def("scatter_rule", [](const Array& deviations, std::size_t output) {
    return scatter_rule(borrow(deviations), format_at(output));
  });
  module.def("joined_rule", [](bool needs_all, std::vector<Rule> members) {
    return joined_rule(needs_all ? Rule::Join::kAll : Rule::Join::kAny, std::move(members));
  });
}

}  // namespace ulpcheck
