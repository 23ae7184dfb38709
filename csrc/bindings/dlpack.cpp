// Reads a DLPack capsule. NumPy's from_dlpack supports neither GPUs, bfloat16 nor float8.
#include <cstdint>

#include "bindings/bindings.hpp"
#include "bindings/request.hpp"

namespace ulpcheck {
namespace {

// The layouts of DLTensor and DLManagedTensorVersioned in the specification, at major version 1.
struct DlTensor {
  std::uintptr_t data;
  std::int32_t device_type, device_number;
  std::int32_t rank;
  std::uint8_t type_code, bits;
  std::uint16_t lanes;
  const std::int64_t* shape;
  const std::int64_t* strides;  // In elements. Null stands for C order.
  std::uint64_t byte_offset;
};

struct VersionedDlTensor {
  std::uint32_t major, minor;
  void* context;
  void* deleter;
  std::uint64_t flags;
  DlTensor tensor;
};

// The capsule is borrowed and not consumed, so its own destructor releases the memory.
struct DlpackView {
  py::capsule owner;
  DlTensor tensor;
  bool is_padded = false;  // Whether each element of fewer than 8 bits has a byte of its own.

  std::uintptr_t address() const { return tensor.data + tensor.byte_offset; }
  int itemsize() const { return (tensor.bits * tensor.lanes + 7) / 8; }
  Dims shape() const { return {tensor.shape, tensor.shape + tensor.rank}; }

  Dims strides() const {
    if (!tensor.strides) return c_order_strides(shape(), itemsize());
    Dims bytes(tensor.strides, tensor.strides + tensor.rank);
    for (std::int64_t& stride : bytes) stride *= itemsize();
    return bytes;
  }

  bool is_on_host() const {
    constexpr int kCpu = 1, kPinnedByCuda = 3, kPinnedByRocm = 11;
    const int type = tensor.device_type;
    return type == kCpu || type == kPinnedByCuda || type == kPinnedByRocm;
  }

  // True for sub-byte elements that are bit-packed.
  bool is_packed() const { return tensor.bits * tensor.lanes < 8 && !is_padded; }

  // If the elements are packed, this is a flat array of their bytes.
  py::array array(const py::dtype& dtype) const {
    if (!is_on_host()) throw py::buffer_error("its memory is not on the host");
    if (dtype.itemsize() != itemsize()) throw py::buffer_error("its elements have another size");
    const void* data = reinterpret_cast<const void*>(address());
    const std::int64_t count = size_in_bytes(shape(), 1).value_or(-1);
    if (count < 0 || (count > 0 && !data)) throw py::buffer_error("it has no memory");
    if (!is_packed()) return {dtype, shape(), strides(), data, owner};
    std::int64_t dense = 1;
    for (int axis = tensor.rank - 1; tensor.strides && axis >= 0; dense *= tensor.shape[axis--]) {
      if (tensor.shape[axis] > 1 && tensor.strides[axis] != dense) {
        throw py::buffer_error("its packed elements are not in C order");
      }
    }
    return {dtype, (count * tensor.bits * tensor.lanes + 7) / 8, data, owner};
  }
};

DlpackView view_of(const py::capsule& capsule) {
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor")) {
    return {capsule, *capsule.get_pointer<DlTensor>()};
  }
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor_versioned")) {
    const auto* versioned = capsule.get_pointer<VersionedDlTensor>();
    constexpr std::uint64_t kPadded = 4;
    if (versioned->major == 1)
      return {capsule, versioned->tensor, (versioned->flags & kPadded) != 0};
  }
  throw py::buffer_error("its capsule is not an unused one of DLPack 0 or 1");
}

}  // namespace

void bind_dlpack(py::module_& module) {
  py::class_<DlpackView>(module, "DlpackView")
      .def(py::init(&view_of))
      .def_property_readonly("address", &DlpackView::address)
      .def_property_readonly("shape", &DlpackView::shape)
      .def_property_readonly("strides", &DlpackView::strides)
      .def_property_readonly("device",
                             [](const DlpackView& x) {
                               return std::pair(x.tensor.device_type, x.tensor.device_number);
                             })
      .def_property_readonly("type",
                             [](const DlpackView& x) {
                               return std::tuple<int, int, int>(x.tensor.type_code, x.tensor.bits,
                                                                x.tensor.lanes);
                             })
      .def_property_readonly("is_packed", &DlpackView::is_packed)
      .def("array", &DlpackView::array);
  // Making a Python object for the view would take as long as a small check.
  module.def("dlpack_array", [](const py::capsule& capsule, const py::dtype& dtype) {
    return view_of(capsule).array(dtype);
  });
}

}  // namespace ulpcheck
