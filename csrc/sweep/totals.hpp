// Adds up the batches of a sweep. They must come in a fixed order, as the ranges depend on it.
#pragma once

#include <array>
#include <cmath>
#include <vector>

#include "sweep/examine.hpp"

namespace ulpcheck::sweep {

struct Totals {
  Findings findings;
  std::array<Counts, kInputKinds> by_kind;
  std::vector<std::vector<Counts>> by_bin;  // For each argument.

  explicit Totals(const Setting& setting) {
    for (const Bins& bins : setting.bins) by_bin.emplace_back(bins.size());
  }

  // A case that ties may come first, so the bars lie just below the last ones kept.
  Bars bars() const {
    Bars found{-1, -1};
    if (findings.largest.size() == kWorstKept)
      found.ulps = std::nextafter(findings.largest.back().ulps, -1.0);
    if (findings.worst.size() == kWorstKept) {
      const Rank& rank = findings.worst.back().rank;
      found.ratio = rank.finite ? rank.severity.ratio * (1 - 0x1p-30) : INFINITY;
    }
    return found;
  }

  void add(const Examined& batch) {
    findings.merge(batch.findings);
    for (int kind = 0; kind < kInputKinds; ++kind) by_kind[kind].merge(batch.by_kind[kind]);
    for (std::size_t argument = 0; argument < by_bin.size(); ++argument) {
      for (const auto& [bin, counts] : batch.by_bin[argument]) by_bin[argument][bin].merge(counts);
    }
  }
};

}  // namespace ulpcheck::sweep
