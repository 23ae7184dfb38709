// Python bindings for sweep/.
#include <cstring>
#include <optional>
#include <tuple>

#include "bindings/bindings.hpp"
#include "bindings/request.hpp"
#include "platform/fp_mode.hpp"
#include "platform/isa.hpp"
#include "platform/parallel.hpp"
#include "sweep/c_function.hpp"
#include "sweep/totals.hpp"

namespace ulpcheck::sweep {
namespace {

using Values = py::array_t<double, py::array::c_style>;
using Points = py::array_t<Ordinal, py::array::c_style>;

const std::byte* dense_bytes(const py::array& array, std::int64_t count, int itemsize) {
  const auto address = reinterpret_cast<std::uintptr_t>(array.data());
  if (array.size() != count || array.itemsize() != itemsize || address % itemsize != 0 ||
      !(array.flags() & py::array::c_style)) {
    throw InvalidValue(
        sentence("expected ", count, " contiguous elements of ", itemsize, " bytes"));
  }
  return static_cast<const std::byte*>(array.data());
}

const double* dense_values(const Values& values, int count) {
  return reinterpret_cast<const double*>(dense_bytes(values, count, sizeof(double)));
}

template <typename Function>
auto without_the_gil(Function function) {
  const py::gil_scoped_release released;
  return in_default_fp_mode(function);
}

std::vector<Point> read_points(const Points& points) {
  if (points.ndim() != 2 || points.shape(1) != kMostArguments) {
    throw InvalidValue("each point needs two ordinals");
  }
  std::vector<Point> read(points.shape(0));
  if (!read.empty()) std::memcpy(read.data(), points.data(), points.nbytes());
  return read;
}

// NumPy's own arrays begin amid a cache line, where each wide load or store would straddle two.
py::array aligned_array(const py::dtype& dtype, int count) {
  constexpr std::uintptr_t kLine = 64;
  const py::bytearray memory(nullptr, count * dtype.itemsize() + kLine);
  const char* start = PyByteArray_AS_STRING(memory.ptr());
  return {dtype, Dims{count}, start + -reinterpret_cast<std::uintptr_t>(start) % kLine, memory};
}

py::list codes_of(const Batch& batch, const py::dtype& dtype) {
  py::list arrays;
  std::byte* codes[kMostArguments];
  for (int argument = 0; argument < batch.arity(); ++argument) {
    py::array array = aligned_array(dtype, batch.size());
    dense_bytes(array, batch.size(), batch.line().format().bytes);
    codes[argument] = static_cast<std::byte*>(array.mutable_data());
    arrays.append(array);
  }
  without_the_gil([&] {
    for (int i = 0; i < batch.arity(); ++i) batch.write_codes(i, codes[i]);
  });
  return arrays;
}

// Returns the values of each argument, or the first lane whose code has been changed.
py::object widen(const Batch& batch, const py::list& codes) {
  const Kernels& kernels = select_kernels();
  py::list arrays;
  for (int argument = 0; argument < batch.arity(); ++argument) {
    const py::array array = codes[argument];
    const std::byte* given = dense_bytes(array, batch.size(), batch.line().format().bytes);
    py::array values = aligned_array(py::dtype::of<double>(), batch.size());
    auto* out = static_cast<double*>(values.mutable_data());
    if (const auto lane =
            without_the_gil([&] { return batch.widen(kernels, argument, given, out); }))
      return py::int_(*lane);
    arrays.append(values);
  }
  return py::object(arrays);
}

py::object values_of(const Batch& batch) {
  return widen(batch, codes_of(batch, py::dtype(sentence("u", batch.line().format().bytes))));
}

// The function runs in the caller's floating-point mode. `poll` may raise, to stop a slow one.
void call(const CFunction& function, const std::vector<py::array>& arguments, py::array results,
          const py::function& poll) {
  constexpr std::int64_t kAtOnce = 256;
  const std::int64_t count = results.size();
  const int width = size_of(function.takes), result_width = size_of(function.returns);
  dense_bytes(results, count, result_width);
  const std::byte* first = dense_bytes(arguments.at(0), count, width);
  const std::byte* second =
      arguments.size() > 1 ? dense_bytes(arguments[1], count, width) : nullptr;
  auto* out = static_cast<std::byte*>(results.mutable_data());
  const auto call_some = [&](int, std::int64_t chunk) {
    const std::int64_t at = chunk * kAtOnce;
    call_each(function, first + at * width, second ? second + at * width : nullptr,
              std::min(kAtOnce, count - at), out + at * result_width);
    return true;
  };
  const py::gil_scoped_release released;
  for_each_chunk((count + kAtOnce - 1) / kAtOnce, 1, call_some, [&] {
    const py::gil_scoped_acquire gil;
    poll();
  });
}

struct Survey {
  Setting setting;
  Totals totals{setting};
};

std::unique_ptr<Survey> make_survey(py::handle job, const NumberLine& line,
                                    const std::vector<std::vector<Ordinal>>& starts,
                                    bool signalling_nans_may_spread) {
  const Kernels& kernels = select_kernels();
  const Request request = read_request(job, borrow_tensor);
  return in_default_fp_mode([&] {
    std::vector<Bins> bins;
    for (const std::vector<Ordinal>& ordinals : starts) bins.emplace_back(line, ordinals);
    return std::unique_ptr<Survey>(
        new Survey{{kernels, Judge(request, kernels), bins, signalling_nans_may_spread}});
  });
}

Examined examine_batch(const Survey& survey, const Batch& batch, const py::array& actual,
                       const Values& expected, const std::optional<Values>& fractions,
                       double slack) {
  const int count = batch.size();
  if (batch.arity() != std::ssize(survey.setting.bins)) throw InvalidValue("the arity has changed");
  const Results results{count, dense_bytes(actual, count, survey.setting.judge.stored().bytes),
                        dense_values(expected, count),
                        fractions ? dense_values(*fractions, count) : nullptr, slack};
  const Bars bars = survey.totals.bars();
  return without_the_gil([&] { return examine(survey.setting, batch, results, bars); });
}

// The first ordinal, the last and the counts of each bin that has had an input.
auto profile_of(const Survey& survey, int argument) {
  const Bins& bins = survey.setting.bins.at(argument);
  std::vector<std::tuple<Ordinal, Ordinal, Counts>> profile;
  for (int bin = 0; bin < bins.size(); ++bin) {
    const Counts& counts = survey.totals.by_bin[argument][bin];
    if (counts.checked > 0) profile.emplace_back(bins.first(bin), bins.last(bin), counts);
  }
  return profile;
}

void bind_inputs(py::module_& module) {
  py::class_<NumberLine>(module, "NumberLine")
      .def(py::init([](const Format& format) {
        const Format& row = *find_format(format.name);
        return in_default_fp_mode([&] { return NumberLine(row, select_kernels()); });
      }))
      .def_property_readonly("last", &NumberLine::last)
      .def("value",
           [](const NumberLine& line, Ordinal ordinal) {
             if (ordinal > line.last()) throw py::index_error("no such ordinal");
             return in_default_fp_mode([&] { return line.value(ordinal); });
           })
      .def("first_from", [](const NumberLine& line, double x, bool above) {
        return in_default_fp_mode([&] { return line.first_from(x, above); });
      });
  py::class_<Grid>(module, "Grid")
      .def(py::init([](const std::vector<std::array<Ordinal, 3>>& given, std::uint64_t seed) {
        std::vector<Span> spans;
        for (const auto& [first, last, step] : given) spans.push_back({first, last, step});
        return Grid(spans, seed);
      }))
      .def_property_readonly("size", &Grid::size)
      .def("gives", [](const Grid& grid, const Points& given) {
        const std::vector<Point> points = read_points(given);
        py::array_t<bool> found(points.size());
        std::ranges::transform(points, found.mutable_data(), [&](auto x) { return grid.gives(x); });
        return found;
      });
  py::class_<Batch>(module, "Batch")
      .def(py::init([](const NumberLine& line, const Grid& grid, std::uint64_t first, int count) {
             return Batch(line, grid, first, count);
           }),
           py::keep_alive<1, 2>())
      .def(py::init([](const NumberLine& line, int arity, const Points& points) {
             return Batch(line, std::clamp(arity, 1, kMostArguments), read_points(points));
           }),
           py::keep_alive<1, 2>())
      .def_property_readonly("size", &Batch::size)
      .def("point",
           [](const Batch& batch, int lane) {
             if (lane < 0 || lane >= batch.size()) throw py::index_error("no such lane");
             return batch.point(lane);
           })
      .def("codes", codes_of)
      .def("values", values_of)
      .def("widen", widen);
}

void bind_findings(py::module_& module) {
  py::class_<Case>(module, "Case")
      .def_readonly("point", &Case::point)
      .def_readonly("actual", &Case::actual)
      .def_readonly("expected", &Case::expected)
      .def_readonly("ulps", &Case::ulps);
  py::class_<Failure>(module, "Failure")
      .def_readonly("where", &Failure::where)
      .def_readonly("error", &Failure::error)
      .def_readonly("allowed", &Failure::allowed);
  py::class_<Counts>(module, "Counts")
      .def(py::init())
      .def("merge", &Counts::merge)
      .def_readonly("checked", &Counts::checked)
      .def_readonly("mismatches", &Counts::mismatches)
      .def_readonly("misrounded", &Counts::misrounded)
      .def_readonly("wrong_zero_signs", &Counts::wrong_zero_signs)
      .def_readonly("largest", &Counts::largest)
      .def_readonly("first_mismatch", &Counts::first_mismatch)
      .def_readonly("first_wrong_zero", &Counts::first_wrong_zero);
  py::class_<Range>(module, "Range")
      .def_readonly("low", &Range::low)
      .def_readonly("high", &Range::high)
      .def_readonly("mismatches", &Range::mismatches);
  py::class_<Findings>(module, "Findings")
      .def_readonly("flushed_mismatches", &Findings::flushed_mismatches)
      .def_readonly("max_abs_error", &Findings::max_abs_error)
      .def_readonly("distribution", &Findings::distribution)
      .def_readonly("largest", &Findings::largest)
      .def_readonly("worst", &Findings::worst)
      .def_readonly("ranges", &Findings::ranges);
  module.attr("ULP_STEPS") = kUlpSteps;
}

}  // namespace
}  // namespace ulpcheck::sweep

void ulpcheck::bind_sweep(py::module_& module) {
  using namespace sweep;
  bind_inputs(module);
  bind_findings(module);
  module.attr("LAST_BIT") = kLastBit;
  module.attr("LEAST_REFERENCE") = kLeastReference;
  module.def("is_data", is_data);
  py::class_<CFunction>(module, "CFunction")
      .def(py::init([](std::uintptr_t address, std::size_t takes, std::size_t returns) {
        constexpr std::array kTypes{CType::kUint8, CType::kUint16, CType::kFloat, CType::kDouble};
        const auto of_size = [&](std::size_t size) { return kTypes.at(std::countr_zero(size)); };
        return CFunction{address, of_size(takes), of_size(returns)};
      }))
      .def("__call__", call);
  py::class_<Examined>(module, "Examined")
      .def_property(
          "max_abs_error", [](const Examined& x) { return x.findings.max_abs_error; },
          [](Examined& x, double error) { x.findings.max_abs_error = error; })
      .def("doubts", [](const Examined& x) -> py::object {
        if (x.doubts.empty()) return py::none();
        std::vector<py::ssize_t> lanes(x.doubts.begin(), x.doubts.end());
        if (!std::ranges::is_sorted(lanes)) std::ranges::sort(lanes);
        return py::array_t<py::ssize_t>(std::ranges::unique(lanes).begin() - lanes.begin(),
                                        lanes.data());
      });
  py::class_<Survey>(module, "Survey")
      .def(py::init(&make_survey), py::keep_alive<1, 2>())
      .def("examine", examine_batch)
      .def("add",
           [](Survey& survey, const Examined& batch) {
             if (!batch.doubts.empty()) throw std::logic_error("a batch is still in doubt");
             in_default_fp_mode([&] { survey.totals.add(batch); });
           })
      .def("findings", [](const Survey& x) { return x.totals.findings; })
      .def("by_kind", [](const Survey& x) { return x.totals.by_kind; })
      .def("profile", profile_of);
}
