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

  // The error that a case must exceed to be among the largest. One that ties may come first.
  double bar() const {
    return findings.largest.size() < kWorstKept
               ? -1
               : std::nextafter(findings.largest.back().ulps, -1.0);
  }

  void add(const Examined& batch) {
    findings.merge(batch.findings);
    for (const Segment& segment : batch.segments) {
      by_kind[static_cast<int>(segment.kind)].merge(segment.counts);
      for (std::size_t argument = 0; argument < by_bin.size(); ++argument) {
        by_bin[argument][segment.bins[argument]].merge(segment.counts);
      }
    }
  }
};

}  // namespace ulpcheck::sweep
