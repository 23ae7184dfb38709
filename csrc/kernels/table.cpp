// The only file built with instruction-set flags, once for each set. Everything that it includes
// is in an anonymous namespace, so the table below is the one symbol that leaves it.
#include "kernels/decode.hpp"
#include "kernels/judge.hpp"
#include "kernels/measure.hpp"
#include "kernels/rank.hpp"
#include "kernels/screen.hpp"
#include "kernels/select.hpp"

namespace ulpcheck {

constinit const Kernels ULPCHECK_TABLE = {
    .isa = ULPCHECK_ISA_NAME,
    .decode = decode,
    .split_complex = split_complex,
    .same_lines = same_lines,
    .count = count,
    .nonzero_bytes = nonzero_bytes,
    .in_range = in_range,
    .screen = screen,
    .tosa_allowances = tosa_allowances,
    .sum_dot_errors = sum_dot_errors,
    .judge = judge,
    .measure = measure,
    .find_non_finite = find_non_finite,
    .moduli = moduli,
    .wrapped_distances = wrapped_distances,
    .tolerance_used = tolerance_used,
    .more_severe = more_severe,
    .misses_by_more = misses_by_more,
    .copy_lanes = copy_lanes,
};

}  // namespace ulpcheck
