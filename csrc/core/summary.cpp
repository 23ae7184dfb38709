#include "core/summary.hpp"

#include <algorithm>
#include <tuple>

namespace ulpcheck {
namespace {

void keep_earlier(std::optional<Mismatch>& kept, const std::optional<Mismatch>& other) {
  if (other && (!kept || other->rank.index < kept->rank.index)) kept = other;
}

}  // namespace

bool outranks(const Rank& x, const Rank& y) {
  const auto key = [](const Rank& rank) {
    return std::tuple(!rank.finite, rank.severity.ratio, rank.severity.error, -rank.index);
  };
  return key(x) > key(y);
}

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
}

void Summary::merge(const Summary& other) {
  checked += other.checked;
  mismatches += other.mismatches;
  nan_mismatches += other.nan_mismatches;
  inf_mismatches += other.inf_mismatches;
  flushed_mismatches += other.flushed_mismatches;
  cap_mismatches += other.cap_mismatches;
  raise_figures(other.figures);
  keep_earlier(first, other.first);
  keep_earlier(first_beyond_cap, other.first_beyond_cap);
  for (const Mismatch& mismatch : other.worst) add_to_worst(mismatch);
  if (other.fault) add_fault(*other.fault);
}

}  // namespace ulpcheck
