// Python bindings for noise/noise.hpp.
#include "noise/noise.hpp"

#include <cfloat>
#include <optional>

#include "bindings/bindings.hpp"
#include "bindings/request.hpp"
#include "platform/fp_mode.hpp"
#include "platform/isa.hpp"

namespace ulpcheck {
namespace {

using Dense = py::array_t<double, py::array::c_style>;

void require_size(const Dense& array, std::size_t size) {
  if (static_cast<std::size_t>(array.size()) != size) {
    throw InvalidValue(sentence("expected ", size, " values, but got ", array.size()));
  }
}

void perturb_array(Dense values, std::uint64_t key, const Format& format, double lost_below,
                   double relative, double per_binade, double absolute,
                   const std::optional<Dense>& scales, bool spares_whole_numbers, int threads) {
  if (scales) require_size(*scales, values.size());
  const Noise noise{.key = key,
                    .dropped_bits = DBL_MANT_DIG - 1 - format.fraction_bits,
                    .epsilon = power_of_two(-format.fraction_bits),
                    .min_ulp = ulp(format, 0),
                    .lost_below = lost_below,
                    .relative = relative,
                    .per_binade = per_binade,
                    .absolute = absolute,
                    .spares_whole_numbers = spares_whole_numbers};
  perturb(select_kernels(), noise, std::span(values.mutable_data(), values.size()),
          scales ? scales->data() : nullptr, threads);
}

}  // namespace

void bind_noise(py::module_& module) {
  // Converting the values would perturb a copy.
  module.def("perturb", perturb_array, py::arg("values").noconvert(), py::arg("key"),
             py::arg("format"), py::arg("lost_below"), py::arg("relative"), py::arg("per_binade"),
             py::arg("absolute"), py::arg("scales"), py::arg("spares_whole_numbers"),
             py::arg("threads"));
  py::class_<Spread>(module, "Spread")
      .def(py::init<const Dims&>())
      .def("add",
           [](Spread& spread, const Dense& noisy, const Dense& exact) {
             require_size(noisy, spread.size());
             require_size(exact, spread.size());
             in_default_fp_mode([&] { spread.add(select_kernels(), noisy.data(), exact.data()); });
           })
      .def("deviations",
           [](const Spread& spread) {
             Dense deviations(spread.size());
             in_default_fp_mode([&] { spread.write_deviations(deviations.mutable_data()); });
             return deviations;
           })
      .def("correlations", [](const Spread& spread) {
        const std::vector<double> found = spread.correlations();
        return Dense(found.size(), found.data());
      });
}

}  // namespace ulpcheck
