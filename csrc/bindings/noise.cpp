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

struct HeldSpread : Spread {
  Dense squares, scratch;
};

// NumPy asks for huge pages, which are far quicker to touch for the first time.
HeldSpread make_spread(const Dims& shape) {
  const std::size_t room = size_in_bytes(shape, 1).value() + kWordLanes;
  const py::object zeros = py::module_::import("numpy").attr("zeros");
  Dense squares = zeros(room), scratch = zeros(room);
  return {
      {shape, {squares.mutable_data(), room}, {scratch.mutable_data(), room}}, squares, scratch};
}

}  // namespace

void bind_noise(py::module_& module) {
  // Converting the values would perturb a copy.
  module.def("perturb", perturb_array, py::arg("values").noconvert(), py::arg("key"),
             py::arg("format"), py::arg("lost_below"), py::arg("relative"), py::arg("per_binade"),
             py::arg("absolute"), py::arg("scales"), py::arg("spares_whole_numbers"),
             py::arg("threads"));
  py::class_<HeldSpread>(module, "Spread")
      .def(py::init(&make_spread))
      .def("add",
           [](HeldSpread& spread, const Dense& noisy, const Dense& exact) {
             require_size(noisy, spread.size());
             require_size(exact, spread.size());
             in_default_fp_mode([&] { spread.add(select_kernels(), noisy.data(), exact.data()); });
           })
      .def_property_readonly(
          "squares",
          [](const HeldSpread& x) { return Dense(x.size(), x.squares.data(), x.squares); })
      .def("correlations", [](const HeldSpread& spread) {
        const std::vector<double> found = spread.correlations();
        return Dense(found.size(), found.data());
      });
}

}  // namespace ulpcheck
