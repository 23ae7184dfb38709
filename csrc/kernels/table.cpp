// The only file built with instruction-set flags, once for each set. All kernels are in an
// anonymous namespace, so the table below is the one symbol that it exports.
#include "kernels/block_screen.hpp"
#include "kernels/codes.hpp"
#include "kernels/decode.hpp"
#include "kernels/grade.hpp"
#include "kernels/histogram.hpp"
#include "kernels/judge.hpp"
#include "kernels/measure.hpp"
#include "kernels/noise.hpp"
#include "kernels/prefilter_f32.hpp"
#include "kernels/prefilter_f64.hpp"
#include "kernels/raw_sums.hpp"
#include "kernels/rearrange.hpp"
#include "kernels/row_sums.hpp"
#include "kernels/screen.hpp"
#include "kernels/select.hpp"
#include "kernels/severity.hpp"
#include "kernels/skim.hpp"
#include "kernels/summing_screen.hpp"
#include "kernels/sums.hpp"

namespace ulpcheck {

constinit const Kernels ULPCHECK_TABLE = {
    .isa = ULPCHECK_ISA_NAME,
    .vector_bytes = sizeof(Bits),
    .transpose = transpose,
    .gather_rows = gather_rows,
    .decode = decode,
    .split_complex = split_complex,
    .equal_lines = equal_lines,
    .widen_integers = widen_integers,
    .find_by_distance = find_by_distance,
    .all_by_distance = all_by_distance,
    .sort_by_distance = sort_by_distance,
    .count_by_distance = count_by_distance,
    .find_by_table = find_by_table,
    .sort_by_table = sort_by_table,
    .find_codes_above = find_codes_above,
    .find_lone_nans = find_lone_nans,
    .screen_for = screen_for,
    .block_screen_for = block_screen_for,
    .summing_screen_for = summing_screen_for,
    .prefilter_f32 = prefilter_f32,
    .count = count,
    .remove = remove,
    .remove_sorted = remove_sorted,
    .list_lanes = list_lanes,
    .nonzero_bytes = nonzero_bytes,
    .in_range = in_range,
    .prefilter_f64 = prefilter_f64,
    .prefilter_dot_product = prefilter_dot_product,
    .sort_f64 = sort_f64,
    .sum_dot_errors = sum_dot_errors,
    .sum_scatter = sum_scatter,
    .add_raw_sums = add_raw_sums,
    .add_along_row = add_along_row,
    .add_across_rows = add_across_rows,
    .largest_sizes = largest_sizes,
    .sum_shifted = sum_shifted,
    .judge = judge,
    .measure = measure,
    .find_non_finite = find_non_finite,
    .moduli = moduli,
    .wrapped_distances = wrapped_distances,
    .tolerance_used = tolerance_used,
    .place_in_histogram = place_in_histogram,
    .more_severe = more_severe,
    .misses_by_more = misses_by_more,
    .copy_lanes = copy_lanes,
    .perturb = perturb,
    .add_run = add_run,
    .grade = grade,
    .grade_plainly = grade_plainly,
    .skim = skim,
    .count_above = count_above,
    .move_references = move_references,
    .write_counting = write_counting,
    .widen_counting = widen_counting,
};

}  // namespace ulpcheck
