// The only file built with instruction-set flags, once for each set. Everything that it includes
// is in an anonymous namespace, so the table below is the one symbol that leaves it.
#include "kernels/decode.hpp"
#include "kernels/judge.hpp"
#include "kernels/match.hpp"
#include "kernels/measure.hpp"
#include "kernels/rank.hpp"
#include "kernels/screen.hpp"
#include "kernels/select.hpp"
#include "kernels/skim.hpp"
#include "kernels/sums.hpp"

namespace ulpcheck {

constinit const Kernels ULPCHECK_TABLE = {
    .isa = ULPCHECK_ISA_NAME,
    .decode = decode,
    .split_complex = split_complex,
    .same_lines = same_lines,
    .are_neighbours = are_neighbours,
    .skim_wide = skim_wide,
    .skim = skim,
    .count = count,
    .nonzero_bytes = nonzero_bytes,
    .in_range = in_range,
    .screen = screen,
    .screen_dot_product = screen_dot_product,
    .sift = sift,
    .sum_dot_errors = sum_dot_errors,
    .sum_scatter = sum_scatter,
    .largest_sizes = largest_sizes,
    .sum_shifted = sum_shifted,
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
