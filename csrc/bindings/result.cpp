// Python bindings for Tally and Verdict. Attributes keep the names of the C++ fields.
#include <pybind11/complex.h>

#include "bindings/bindings.hpp"
#include "bindings/request.hpp"
#include "platform/fp_mode.hpp"
#include "result/verdict.hpp"

namespace ulpcheck {
namespace {

py::object to_number(const Value& value) {
  if (value.complex) return py::cast(std::complex(value.real, value.imaginary));
  if (is_float(value.format())) return py::float_(value.real);
  const Integer n = read_integer(value.format(), value.code.data());
  if (value.format().kind == Kind::kBool) return py::bool_(n != 0);
  return n < 0 ? py::int_(static_cast<std::int64_t>(n)) : py::int_(static_cast<std::uint64_t>(n));
}

py::bytes to_code(const Value& value) {
  const int size = value.format().bytes * (value.complex ? 2 : 1);
  return py::bytes(reinterpret_cast<const char*>(value.code.data()), size);
}

py::tuple to_tuple(const Dims& position) {
  py::tuple tuple(position.size());
  for (std::size_t axis = 0; axis < position.size(); ++axis) tuple[axis] = position[axis];
  return tuple;
}

py::tuple index_of(const Mismatch& x) { return to_tuple(x.position); }

void bind_mismatch(py::module_& module) {
  using X = const Mismatch&;
  py::class_<Mismatch>(module, "Mismatch")
      .def_property_readonly("index", index_of)
      .def_property_readonly("actual", [](X x) { return to_number(x.actual); })
      .def_property_readonly("expected", [](X x) { return to_number(x.expected); })
      .def_property_readonly("actual_code", [](X x) { return to_code(x.actual); })
      .def_property_readonly("expected_code", [](X x) { return to_code(x.expected); })
      .def_readonly("error", &Mismatch::error)
      .def_readonly("allowed", &Mismatch::allowed)
      .def_readonly("ulp_error", &Mismatch::ulp_error);
}

// The fields of a Report that a tally holds. One call is far cheaper than one for each field.
py::dict report_fields(const Tally& tally, const Dims& shape, py::handle make_mismatch) {
  py::dict fields;
  fields[interned<"checked">()] = tally.checked;
  fields[interned<"mismatches">()] = tally.mismatches;
  fields[interned<"nan_mismatches">()] = tally.nan_mismatches;
  fields[interned<"inf_mismatches">()] = tally.inf_mismatches;
  fields[interned<"cap_mismatches">()] = tally.cap_mismatches;
  fields[interned<"max_abs_error">()] = tally.maxima.max_abs_error;
  fields[interned<"max_rel_error">()] = tally.maxima.max_rel_error;
  fields[interned<"max_ulp_error">()] = tally.maxima.max_ulp_error;
  const py::handle keys[kErrorKinds] = {interned<"max_abs_error_index">(),
                                        interned<"max_rel_error_index">(),
                                        interned<"max_ulp_error_index">()};
  for (int kind = 0; kind < kErrorKinds; ++kind) {
    const std::int64_t index = tally.maxima.indices[kind];
    if (index != Peaks::kNowhere) fields[keys[kind]] = to_tuple(position_of(index, shape));
  }
  if (tally.mismatches == 0) return fields;

  const auto made = [&](const Mismatch& x) {
    return make_mismatch(index_of(x), to_number(x.actual), to_number(x.expected), x.error,
                         x.allowed, x.ulp_error);
  };
  if (tally.first) fields[interned<"first">()] = made(*tally.first);
  if (const auto& x = tally.first_beyond_cap) fields[interned<"first_beyond_cap">()] = made(*x);
  py::list worst;
  for (const Mismatch& x : tally.worst) worst.append(made(x));
  fields[interned<"worst_few">()] = py::tuple(worst);
  return fields;
}

template <typename T>
py::array_t<T> to_array(const std::vector<T>& values, const Dims& shape) {
  return py::array_t<T>(shape, values.data());
}

py::dict columns_by_size(const ErrorHistogram& histogram) {
  py::dict columns;
  for (int bin = 0; bin < ErrorHistogram::kSizeBins; ++bin) {
    const ErrorHistogram::Column& column = histogram.by_size[bin];
    if (column.counts.empty()) continue;
    columns[py::int_(bin)] = py::make_tuple(to_array(column.counts, {2, ErrorHistogram::kSizeBins}),
                                            column.least_allowed, column.most_allowed);
  }
  return columns;
}

void bind_histogram(py::module_& module) {
  using X = const ErrorHistogram&;
  py::class_<ErrorHistogram>(module, "ErrorHistogram")
      .def_readonly_static("LEAST_EXPONENT", &ErrorHistogram::kLeastExponent)
      .def_readonly("steps", &ErrorHistogram::steps)
      .def_property_readonly("errors", [](X x) { return to_array(x.errors, x.cells); })
      .def_property_readonly("shares", [](X x) { return to_array(x.shares, x.cells); })
      .def_property_readonly(
          "ulp_counts", [](X x) { return to_array(x.ulp_counts, {2, ErrorHistogram::kUlpBins}); })
      .def("by_size", columns_by_size);
}

void bind_tally(py::module_& module) {
  py::class_<ZeroOutputProbe>(module, "ZeroOutputProbe")
      .def(py::init<bool, std::int64_t, bool, bool>(), py::arg("ran"), py::arg("zero_mismatches"),
           py::arg("has_nonzero"), py::arg("has_number"))
      .def_readonly("zero_mismatches", &ZeroOutputProbe::zero_mismatches)
      .def_readonly("has_nonzero", &ZeroOutputProbe::has_nonzero)
      .def_readonly("has_number", &ZeroOutputProbe::has_number);

  py::class_<Tally> tally(module, "Tally");
  // Fields are read by value, because a later merge may move what a reference would point to.
  Tally::for_each_field([&]<typename Field>(const char* name, Field Tally::* field) {
    tally.def_property(
        name, [field](const Tally& x) { return x.*field; },
        [field](Tally& x, const Field& value) { x.*field = value; });
  });
  const auto bind_maximum = [&](const char* name, double Maxima::* field) {
    tally.def_property_readonly(name, [field](const Tally& x) { return x.maxima.*field; });
  };
  bind_maximum("max_abs_error", &Maxima::max_abs_error);
  bind_maximum("max_rel_error", &Maxima::max_rel_error);
  bind_maximum("max_ulp_error", &Maxima::max_ulp_error);
  bind_maximum("tolerance_used", &Maxima::tolerance_used);
  tally.def(py::init())
      .def_property_readonly("expected_rms", &Tally::expected_rms)
      .def("row_sizes", [](const Tally& x, const Rule& rule) { return x.rows.at(0).sizes(rule); })
      .def("report_fields", report_fields)
      .def("merge",
           [](Tally& x, const Tally& other) { in_default_fp_mode([&] { x.merge(other); }); })
      .def("merge_undefined",
           [](Tally& x, const Tally& other, bool has_cap) {
             in_default_fp_mode([&] { x.merge_undefined(other, has_cap); });
           })
      .def(py::pickle(&pickle_tally, &unpickle_tally));
}

void bind_verdict(py::module_& module) {
  py::class_<Statistic>(module, "Statistic")
      .def_readonly("name", &Statistic::name)
      .def_readonly("value", &Statistic::value)
      .def_readonly("limit", &Statistic::limit)
      .def_readonly("passed", &Statistic::passed)
      .def_readonly("corners", &Statistic::corners)
      .def_property_readonly("rows", [](const Statistic& x) { return x.rows.rows; })
      .def_property_readonly("failed_rows", [](const Statistic& x) { return x.rows.failed; })
      .def_property_readonly("mean", [](const Statistic& x) { return x.rows.mean; });
  py::enum_<Weakness>(module, "Weakness")
      .value("none", Weakness::kNone)
      .value("nothing_checked", Weakness::kNothingChecked)
      .value("all_references_nan", Weakness::kAllReferencesNan)
      .value("zero_output_passes", Weakness::kZeroOutputPasses);
  py::class_<Verdict>(module, "Verdict")
      .def_readonly("passed", &Verdict::passed)
      .def_readonly("allowed_mismatches", &Verdict::allowed_mismatches)
      .def_readonly("statistics", &Verdict::statistics)
      .def_readonly("may_be_dominated", &Verdict::may_be_dominated)
      .def_readonly("needs_moments", &Verdict::needs_moments)
      .def_property_readonly("is_weak",
                             [](const Verdict& x) { return x.weakness != Weakness::kNone; })
      .def_readwrite("weakness", &Verdict::weakness);
  module.def("chi_squared_limit", [](double n) { return chi_squared_limit(n); });
  module.attr("LARGEST_SCATTER") = kLargestScatter;
}

}  // namespace

void bind_result(py::module_& module) {
  bind_mismatch(module);
  bind_histogram(module);
  bind_tally(module);
  bind_verdict(module);
}

}  // namespace ulpcheck
