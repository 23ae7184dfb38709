// Carries an outcome from one process to another, as a cluster's workers need.
#include <cstring>
#include <string>
#include <type_traits>

#include "bindings/arrays.hpp"
#include "bindings/outcome.hpp"

namespace ulpcheck {
namespace {

// Writes values as bytes, or reads them back, so that one list of fields serves both ways.
class Archive {
 public:
  Archive() = default;
  explicit Archive(std::string bytes) : bytes_(std::move(bytes)), reading_(true) {}

  template <typename... Fields>
  void operator()(Fields&... fields) {
    (transfer(fields), ...);
  }

  const std::string& bytes() const { return bytes_; }

 private:
  template <typename T>
    requires std::is_trivially_copyable_v<T>
  void transfer(T& value) {
    if (!reading_) {
      bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
      return;
    }
    if (bytes_.size() - read_ < sizeof value) throw InvalidValue("the outcome is cut off");
    std::memcpy(&value, bytes_.data() + read_, sizeof value);
    read_ += sizeof value;
  }

  template <typename T>
  void transfer(std::vector<T>& values) {
    std::size_t size = values.size();
    transfer(size);
    values.resize(size);
    for (T& value : values) transfer(value);
  }

  void transfer(std::optional<Mismatch>& found) {
    bool present = found.has_value();
    transfer(present);
    if (present) transfer(found ? *found : found.emplace());
  }

  void transfer(Mismatch& x) {
    (*this)(x.rank, x.actual, x.expected, x.error, x.allowed, x.ulp_error, x.position);
  }

  void transfer(std::optional<Survey>& survey) {
    bool present = survey.has_value();
    transfer(present);
    if (!present) return;
    Dims shape = reading_ ? Dims{} : survey->shape, steps = reading_ ? Dims{} : survey->steps;
    (*this)(shape, steps);
    if (reading_) survey.emplace(shape, steps);
    (*this)(survey->errors, survey->shares, survey->ulp_counts, survey->scatter);
  }

  void transfer(Survey::Column& x) { (*this)(x.counts, x.least_allowed, x.most_allowed); }

  void transfer(ExactSum& sum) { sum.transfer(*this); }

  void transfer(Tensor& tensor) {
    std::size_t row = reading_ ? 0 : tensor.format - formats().data();
    (*this)(row, tensor.complex);
    tensor.format = &format_at(row);
  }

  void transfer(Outcome& outcome) {
    Summary& x = outcome.summary;
    (*this)(outcome.actual, outcome.expected, x.checked, x.mismatches, x.nan_mismatches,
            x.inf_mismatches, x.flushed_mismatches, x.cap_mismatches, x.unproven, x.figures,
            x.strength, x.dot_errors, x.dot_errors_squared, x.scatter, x.scatter_count, x.moments,
            x.first, x.first_beyond_cap, x.worst, x.survey);
  }

  std::string bytes_;
  bool reading_ = false;
  std::size_t read_ = 0;
};

}  // namespace

py::tuple to_state(Outcome outcome) {
  Archive archive;
  archive(outcome);
  return py::make_tuple(ULPCHECK_VERSION, py::bytes(archive.bytes()));
}

Outcome from_state(const py::tuple& state) {
  if (const auto version = state[0].cast<std::string>(); version != ULPCHECK_VERSION) {
    throw InvalidValue(sentence("one process has ulpcheck ", version, " and another has ",
                                ULPCHECK_VERSION, "; install the same release everywhere"));
  }
  Outcome outcome;
  Archive(state[1].cast<std::string>())(outcome);
  return outcome;
}

}  // namespace ulpcheck
