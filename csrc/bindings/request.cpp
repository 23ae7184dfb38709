#include "bindings/request.hpp"

#include "platform/cpu_allowance.hpp"
#include "platform/isa.hpp"

namespace ulpcheck {
namespace {

template <Name kName>
py::object field(py::handle object) {
  return object.attr(interned<kName>());
}

template <typename T, Name kName>
T field(py::handle object) {
  return py::cast<T>(field<kName>(object));
}

void set_type(Tensor& tensor, py::handle type) {
  tensor.format = &format_at(field<std::size_t, "row">(type));
  tensor.complex = field<bool, "is_complex">(type);
}

std::uint8_t* borrow_marks(py::handle marks, const Request& request) {
  using Marks = py::array_t<bool, py::array::c_style>;
  const Dims& shape = request.region ? request.region->shape : request.shape;
  auto array = py::reinterpret_borrow<Marks>(marks);
  if (!py::isinstance<Marks>(marks) || array.size() != size_in_bytes(shape, 1)) {
    throw InvalidValue("the marks must be booleans in C order, one for each element of the region");
  }
  return reinterpret_cast<std::uint8_t*>(array.mutable_data());
}

const Rule& read_rule(py::handle rule) { return *field<const Rule*, "_native">(rule); }

void raise_pending_signals() {
  const py::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

}  // namespace

const Format& format_at(std::size_t row) {
  if (row >= formats().size()) throw py::index_error("no such format");
  return formats()[row];
}

Tensor borrow(const py::array& array, py::handle type) {
  Tensor tensor{.data = static_cast<const std::byte*>(array.data()),
                .byte_swapped = array.dtype().byteorder() == '>',
                .shape = Dims(array.shape(), array.shape() + array.ndim()),
                .strides = Dims(array.strides(), array.strides() + array.ndim())};
  set_type(tensor, type);
  if (tensor.element_bytes() != array.itemsize()) {
    throw InvalidType(
        sentence("elements of ", array.itemsize(), " bytes are not ", tensor.format->name));
  }
  return tensor;
}

Tensor borrow_tensor(py::handle in_memory) {
  // Converting anything else would give a temporary array, which is gone before it is read.
  const py::object array = field<"array">(in_memory);
  if (!py::isinstance<py::array>(array)) throw InvalidType("a tensor must hold a NumPy array");
  Tensor tensor = borrow(py::reinterpret_borrow<py::array>(array), field<"type">(in_memory));
  tensor.holds_only_region = !field<"cut_from">(in_memory).is_none();
  return tensor;
}

Tensor type_only(py::handle tensor) {
  Tensor scalar;
  set_type(scalar, field<"type">(tensor));
  return scalar;
}

Budget read_budget(py::handle budget) {
  const py::object count = field<"mismatches">(budget), fraction = field<"fraction">(budget);
  const std::int64_t mismatches = PyNumber_AsSsize_t(count.ptr(), nullptr);  // Clips on overflow.
  if (py::isinstance<py::float_>(fraction)) return make_budget(mismatches, fraction.cast<double>());
  return {mismatches, field<std::int64_t, "numerator">(fraction),
          field<std::int64_t, "denominator">(fraction)};
}

Request read_request(py::handle job, Tensor (*read_tensor)(py::handle)) {
  Request request;
  const py::object actual = field<"actual">(job);
  request.shape = field<Dims, "shape">(actual);
  request.actual = read_tensor(actual);
  request.expected = read_tensor(field<"expected">(job));
  request.rule = &read_rule(field<"rule">(job));
  if (const py::object cap = field<"cap">(job); !cap.is_none()) request.cap = &read_rule(cap);
  for (const py::handle bounds : field<py::tuple, "bounds">(job)) {
    request.bounds.push_back(read_tensor(bounds));
  }
  request.format = &format_at(field<std::size_t, "row">(field<"under_test">(job)));
  for (const py::handle selector : field<py::tuple, "selectors">(job)) {
    request.selectors.push_back(
        {read_tensor(field<"mask">(selector)), field<bool, "selects_zeros">(selector)});
  }
  if (const py::object region = field<"region">(job); !region.is_none()) {
    request.region = {field<Dims, "anchor">(region), field<Dims, "shape">(region)};
  }
  request.budget = read_budget(field<"budget">(job));
  request.goal = field<Goal, "goal">(job);
  request.measures_tolerance_used = field<bool, "measures_tolerance_used">(job);
  request.probes_zero_output = field<bool, "probes_zero_output">(job);
  request.allows_raw_sums = field<bool, "allows_raw_sums">(job);
  request.histogram_steps = field<std::optional<Dims>, "histogram_steps">(job);
  if (const py::object marks = field<"marks">(job); !marks.is_none()) {
    request.marks = borrow_marks(marks, request);
  }
  return request;
}

Resources python_resources(int threads) {
  return {select_kernels(), threads > 0 ? threads : threads_from_environment(),
          raise_pending_signals};
}

}  // namespace ulpcheck
