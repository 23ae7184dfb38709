#include "result/tally.hpp"

#include <algorithm>
#include <tuple>

namespace ulpcheck {
namespace {

constexpr std::size_t size_of_listed_fields() {
  std::size_t size = 0;
  Tally::for_each_field(
      [&]<typename Field>(const char*, Field Tally::*) { size += sizeof(Field); });
  return size;
}
static_assert(size_of_listed_fields() == sizeof(Tally), "list each field in Tally::for_each_field");

void merge_field(std::int64_t& count, std::int64_t more) { count += more; }
void merge_field(ExactSum& sum, const ExactSum& more) { sum.add(more); }
void merge_field(GroupSums& sums, const GroupSums& more) { sums.merge(more); }
void merge_field(Moments& moments, const Moments& more) { moments.merge(more); }
void merge_field(Peaks& peaks, const Peaks& more) { peaks.merge(more); }
void merge_field(RawSums& sums, const RawSums& more) { sums.merge(more); }

void merge_field(std::vector<RowSums>& sums, const std::vector<RowSums>& more) {
  sums.resize(std::max(sums.size(), more.size()));
  for (std::size_t rule = 0; rule < more.size(); ++rule) sums[rule].merge(more[rule]);
}

void merge_field(ZeroOutputProbe& probe, const ZeroOutputProbe& other) {
  probe.ran |= other.ran;
  probe.zero_mismatches += other.zero_mismatches;
  probe.has_nonzero |= other.has_nonzero;
  probe.has_number |= other.has_number;
}

void merge_field(std::optional<ErrorHistogram>& kept, const std::optional<ErrorHistogram>& other) {
  if (kept && other) kept->merge(*other);
}

void merge_field(std::optional<Mismatch>& first, const std::optional<Mismatch>& other) {
  if (other && (!first || other->rank.index < first->rank.index)) first = other;
}

void merge_field(std::optional<InvalidEntry>& first, const std::optional<InvalidEntry>& other) {
  const auto order = [](const InvalidEntry& entry) { return std::tie(entry.index, entry.operand); };
  if (other && (!first || order(*other) < order(*first))) first = other;
}

void insert_by_rank(std::vector<Mismatch>& worst, const Mismatch& mismatch) {
  worst.insert(std::ranges::upper_bound(worst, mismatch.rank, outranks, &Mismatch::rank), mismatch);
  if (worst.size() > kWorstKept) worst.pop_back();
}

void merge_field(std::vector<Mismatch>& worst, const std::vector<Mismatch>& others) {
  for (const Mismatch& mismatch : others) insert_by_rank(worst, mismatch);
}

}  // namespace

double Tally::expected_rms() const { return raw_sums.with(moments).expected_rms(); }

void Tally::add_to_worst(const Mismatch& mismatch) { insert_by_rank(worst, mismatch); }
void Tally::add_invalid_entry(const InvalidEntry& entry) { merge_field(invalid, entry); }

void Tally::locate(const Dims& shape) {
  const auto place = [&](Mismatch& found) {
    found.position = position_of(found.rank.index, shape);
  };
  std::ranges::for_each(worst, place);
  if (first) place(*first);
  if (first_beyond_cap) place(*first_beyond_cap);
}

void Tally::merge(const Tally& other) {
  for_each_field([&](const char*, auto field) { merge_field(this->*field, other.*field); });
}

void Tally::merge_undefined(Tally other, bool has_cap) {
  other.undefined = other.mismatches;
  other.cap_mismatches = has_cap ? other.mismatches : 0;
  other.maxima = {};
  // Other non-finite mismatches have a ratio of 0, so these outrank them.
  for (Mismatch& mismatch : other.worst) mismatch.rank.severity.ratio = 1;
  merge(other);
}

}  // namespace ulpcheck
