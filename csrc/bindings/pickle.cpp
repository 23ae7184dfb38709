// Pickles a Tally, so that worker processes can return theirs to be merged.
#include <cstring>
#include <string>
#include <type_traits>

#include "bindings/bindings.hpp"
#include "bindings/request.hpp"

namespace ulpcheck {
namespace {

// Writes values as bytes, or reads them back, so that one list of fields serves both directions.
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
    if (bytes_.size() - read_ < sizeof value) throw InvalidValue("the tally is cut off");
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

  void transfer(std::optional<ErrorHistogram>& histogram) {
    bool present = histogram.has_value();
    transfer(present);
    if (!present) return;
    Dims shape = reading_ ? Dims{} : histogram->shape, steps = reading_ ? Dims{} : histogram->steps;
    (*this)(shape, steps);
    if (reading_) histogram.emplace(shape, steps);
    (*this)(histogram->errors, histogram->shares, histogram->ulp_counts, histogram->by_size);
  }

  void transfer(ErrorHistogram::Column& x) { (*this)(x.counts, x.least_allowed, x.most_allowed); }

  void transfer(GroupSums& sums) { (*this)(sums.groups, sums.cells); }

  void transfer(RowSums& x) {
    (*this)(x.length, x.inner, x.all_rows, x.first_row, x.softmaxes);
    for (std::vector<double>& sums : x.moments.sums) transfer(sums);
  }

  void transfer(ExactSum& sum) { sum.transfer(*this); }

  void transfer(Tally& tally) {
    Tally::for_each_field([&](const char*, auto field) { transfer(tally.*field); });
  }

  std::string bytes_;
  bool reading_ = false;
  std::size_t read_ = 0;
};

}  // namespace

py::tuple pickle_tally(Tally tally) {
  Archive archive;
  archive(tally);
  return py::make_tuple(ULPCHECK_VERSION, py::bytes(archive.bytes()));
}

Tally unpickle_tally(const py::tuple& state) {
  if (const auto version = state[0].cast<std::string>(); version != ULPCHECK_VERSION) {
    throw InvalidValue(sentence("one process has ulpcheck ", version, " and another has ",
                                ULPCHECK_VERSION, "; install the same release everywhere"));
  }
  Tally tally;
  Archive(state[1].cast<std::string>())(tally);
  return tally;
}

}  // namespace ulpcheck
