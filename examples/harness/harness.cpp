// A reference-model harness: checks two float32 kernels for exp(x) - 1 against float64.
#include <ulpcheck.h>

#include <cmath>
#include <cstdio>
#include <stdexcept>
#include <vector>

namespace {

constexpr int64_t kShape[] = {256, 1024};

template <typename T>
ulpcheck_tensor view(const std::vector<T>& values, const char* dtype) {
  ulpcheck_tensor tensor = ULPCHECK_INIT(ulpcheck_tensor);
  tensor.data = values.data();
  tensor.size = values.size() * sizeof(T);
  tensor.dtype = dtype;
  tensor.rank = 2;
  tensor.shape = kShape;
  return tensor;
}

bool is_accurate(const char* name, float (*kernel)(float)) {
  std::vector<float> output;
  std::vector<double> reference;
  for (int i = 0; i < kShape[0] * kShape[1]; ++i) {
    const float x = (i - 100'000) * 1e-5f;
    output.push_back(kernel(x));
    reference.push_back(std::expm1(double{x}));
  }

  const ulpcheck_tensor actual = view(output, "float32"), expected = view(reference, "float64");
  ulpcheck_rule rule = ULPCHECK_INIT(ulpcheck_rule);
  rule.kind = ULPCHECK_ULP;
  rule.n = 2;
  const ulpcheck_report* report = nullptr;
  if (ulpcheck_compare(&actual, &expected, &rule, nullptr, &report) != ULPCHECK_OK) {
    throw std::runtime_error(ulpcheck_last_error());
  }
  std::printf("%s\n%s\n\n", name, report->message);
  const bool passed = report->passed;
  ulpcheck_report_free(report);
  return passed;
}

}  // namespace

int main() {
  const bool careful = is_accurate("expm1(x)", [](float x) { return std::expm1(x); });
  const bool naive = is_accurate("exp(x) - 1", [](float x) { return std::exp(x) - 1; });
  return careful && !naive ? 0 : 1;
}
