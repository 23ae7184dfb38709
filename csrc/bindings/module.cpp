// The entry point of the extension module ulpcheck._core.
#include "bindings/bindings.hpp"
#include "model/errors.hpp"
#include "platform/cpu_allowance.hpp"
#include "platform/fp_mode.hpp"
#include "platform/isa.hpp"

namespace py = pybind11;

namespace {

void translate_type_errors(std::exception_ptr thrown) {
  try {
    if (thrown) std::rethrow_exception(thrown);
  } catch (const ulpcheck::InvalidType& error) {
    py::set_error(PyExc_TypeError, error.what());
  }
}

}  // namespace

PYBIND11_MODULE(_core, module) {
  py::register_local_exception_translator(translate_type_errors);
  ulpcheck::bind_formats(module);
  ulpcheck::bind_files(module);
  ulpcheck::bind_rules(module);
  ulpcheck::bind_result(module);
  ulpcheck::bind_compare(module);
  ulpcheck::bind_noise(module);
  // It fills the module ulpcheck._sweep.native, so that only a sweep pays for its many classes.
  module.def("bind_sweep", [](py::module_ target) { ulpcheck::bind_sweep(target); });
  ulpcheck::bind_cuda(module);
  ulpcheck::bind_dlpack(module);
#ifdef ULPCHECK_HAS_TOSA
  ulpcheck::bind_tosa(module);
#endif
  module.def("in_default_fp_mode", [](const py::function& function, const py::args& arguments) {
    return ulpcheck::in_default_fp_mode([&] { return function(*arguments); });
  });
  module.attr("VERSION") = ULPCHECK_VERSION;
  module.def("isa", [] { return ulpcheck::select_kernels().isa; });
  module.def("thread_limit", [](int threads) {
    if (threads == 0) threads = ulpcheck::threads_from_environment();
    return threads > 0 ? threads : ulpcheck::cpu_allowance();
  });
  module.def("cgroup_cpu_quota", ulpcheck::cgroup_cpu_quota);
}
