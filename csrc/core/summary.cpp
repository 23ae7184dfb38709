#include "core/summary.hpp"

#include <algorithm>
#include <tuple>

namespace ulpcheck {
namespace {

void keep_earlier(std::optional<Mismatch>& kept, const std::optional<Mismatch>& other) {
  if (other && (!kept || other->rank.index < kept->rank.index)) kept = other;
}

}  // namespace

void Summary::add_to_worst(const Mismatch& mismatch) {
  worst.insert(std::ranges::upper_bound(worst, mismatch.rank, outranks, &Mismatch::rank), mismatch);
  if (worst.size() > kWorstKept) worst.pop_back();
}

void Summary::add_fault(const Fault& other) {
  if (!fault || std::tie(other.index, other.operand) < std::tie(fault->index, fault->operand)) {
    fault = other;
  }
}

void Summary::raise_figures(const Figures& other) {
  figures.max_abs_error = std::max(figures.max_abs_error, other.max_abs_error);
  figures.max_rel_error = std::max(figures.max_rel_error, other.max_rel_error);
  figures.max_ulp_error = std::max(figures.max_ulp_error, other.max_ulp_error);
  figures.tolerance_used = std::max(figures.tolerance_used, other.tolerance_used);
}

void Summary::locate(const Dims& shape) {
  const auto place = [&](Mismatch& found) {
    found.position = position_of(found.rank.index, shape);
  };
  std::ranges::for_each(worst, place);
  if (first) place(*first);
  if (first_beyond_cap) place(*first_beyond_cap);
}

void Summary::merge(const Summary& other) {
  checked += other.checked;
  mismatches += other.mismatches;
  nan_mismatches += other.nan_mismatches;
  inf_mismatches += other.inf_mismatches;
  flushed_mismatches += other.flushed_mismatches;
  cap_mismatches += other.cap_mismatches;
  unproven += other.unproven;
  dot_errors.add(other.dot_errors);
  dot_errors_squared.add(other.dot_errors_squared);
  scatter.add(other.scatter);
  scatter_count += other.scatter_count;
  moments.merge(other.moments);
  if (survey && other.survey) survey->merge(*other.survey);
  strength.zero_mismatches += other.strength.zero_mismatches;
  strength.has_nonzero |= other.strength.has_nonzero;
  strength.has_number |= other.strength.has_number;
  raise_figures(other.figures);
  keep_earlier(first, other.first);
  keep_earlier(first_beyond_cap, other.first_beyond_cap);
  for (const Mismatch& mismatch : other.worst) add_to_worst(mismatch);
  if (other.fault) add_fault(*other.fault);
}

}  // namespace ulpcheck
