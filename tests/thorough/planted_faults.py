"""The faults that mutations.py plants in the core."""

NATIVE = "fast_paths_test"

# For each file under csrc/: its text, what replaces that, and the tests that should notice. Those
# are the native test, or an expression for pytest's -k.
FAULTS = {
    "engine/backlog.cpp": [
        ("lanes, mark_offsets_ + size_", "lanes, mark_offsets_", "everyday"),
    ],
    "engine/block_reader.cpp": [
        ("std::min(lowest_index_,", "std::max(lowest_index_,", "ties or everyday"),
        ("skip_words(side, first_words,", "skip_words(side, 0,", NATIVE),
    ],
    "engine/block_reader.hpp": [
        ("return selected_count_ > 0;", "return selected_count_ > 1;", "masked_run"),
        ("run.bounds + block * kBlockLanes", "run.bounds", "everyday"),
        ("plan_.complex() ? 2 * words_ : words_", "words_", "lie_apart"),
    ],
    "engine/fast_paths/byte_limits.cpp": [
        ("std::min(above, high - code)", "high - code", NATIVE),
        ("std::max(first, low)", "std::min(first, low)", NATIVE),
        ("std::max(below, code - low)", "code - low", "eight_bits"),
        ("std::min(limit_within(sure.maxima, params, e),", "std::min(DBL_MAX,", NATIVE),
    ],
    "engine/fast_paths/choice.cpp": [
        ("side.float8.last == actual->infinity", "true", "from_its_nans"),
        (
            "if (code == expected.largest) return",
            "if (code > 0 || !expected.largest) return",
            "nan_of_an_overflow",
        ),
        ("counts = by_value && !plan.cap", "counts = by_value", NATIVE),
        ("nan_pairs_pass && by_value &&", "by_value &&", NATIVE),
        (" && plan.bounds.empty() && !plan.complex()", " && plan.bounds.empty()", NATIVE),
        ("&& !adds_allowances(rule) &&", "&&", "added_rules"),
        ("|| adds_allowances(rule) ||", "||", "added_rules"),
        ("? 2 * side.bytes : side.bytes", "? side.bytes : side.bytes", "low_bits"),
        ("(plan.masks.empty() || !plan.needs_sums())", "true", "long_runs"),
    ],
    "engine/fast_paths/float8_side.cpp": [
        ("code < 0 ? -size : size", "size", "scattered_faults"),
        (" || code == float8.lone_nan) size", ") size", NATIVE),
    ],
    "engine/fast_paths/code_limits.cpp": [
        ("largest - steps)", "largest)", NATIVE),
        ("has_floor ? least", "true ? least", NATIVE),
        ("std::max(2 * steps - 1, 1.0)", "std::max(steps, 1.0)", NATIVE),
        ("format, !in_ulps)", "format, true)", NATIVE),
        ("whole(std::min(most, maxima.max_rel_error))", "whole(most)", "small_integer"),
        ("maxima.max_rel_error >= 1,", "true,", NATIVE),
        ("params.absolute * quiet_share(maxima)", "params.absolute", NATIVE),
    ],
    "engine/fast_paths/float32_limits.cpp": [
        ("factor <= Float32Limits::kRounding", "false", NATIVE),
        ("lowered(safe.absolute)", "FLT_MAX", NATIVE),
        ("std::min(safe.relative, 2.0)", "2.0", NATIVE),
        ("safe.relative >= 1 ?", "true ?", "late_zero"),
        (".factor = least", ".factor = factor", NATIVE),
    ],
    "engine/fast_paths/ladder.cpp": [
        ("sorted.is_complete && !has_masks_", "sorted.is_complete", "masked_run"),
        ("is_one_call(*rung) && !has_masks_", "is_one_call(*rung)", "masked_run"),
        ("needs_marks_ || has_masks_ ||", "needs_marks_ ||", "masked_run"),
        ("has_masks_ ? reader_.selected() : lanes", "lanes", "masked_run"),
        (" || kernels_.count(nans) < run.lanes", "", "amid_blocks_of_nans"),
        ("passes = passes & found.passes;", "passes = found.passes;", NATIVE),
        ("{*rank, rank->index < reader_.lowest_index()}", "{*rank, true}", "ties or everyday"),
        ("bar->index < reader_.lowest_index();", "true;", "ties or everyday"),
        ("    in_doubt_ = has_", "    if (block == first) in_doubt_ = has_", "long_runs"),
        (" && !needs_marks_;", ";", "everyday"),
        ("if (doubts > 0) return", "if (doubts > 1) return", "long_runs"),
        ("(screen) : Summed::kNothing;", "(screen) : Summed::kDoubts;", "long_runs"),
        ("if (outcome == Summed::kPasses) recorder_", "recorder_", "while_the_sums"),
        ("&member == &ranking ? bar", "&member == &ranking && false ? bar", NATIVE),
        ("sorted.failures & found.failures", "found.failures", NATIVE),
        ("settled = settled & (", "settled = (", NATIVE),
    ],
    "engine/fast_paths/limits.cpp": [
        ("severity.error / params.absolute <= severity.ratio", "true", NATIVE),
        ("kAbsolutePerPart = 0.7071", "kAbsolutePerPart = 0.75", NATIVE),
    ],
    "engine/fast_paths/rungs.cpp": [
        ("  peaks_ = peaks;", "  static_cast<Maxima&>(peaks_) = peaks;", "lowest_index"),
        ("x.applied.params.relative == 0 && ", "", NATIVE),
    ],
    "engine/fast_paths/screen_limits.cpp": [
        (
            "x / limits.coarse_scale",
            "x / limits.scale",
            "while_the_sums",
        ),
        ("next / allowance <= share", "error / allowance <= share", NATIVE),
        ("safe.per_binade > kExactUpTo", "false", "most_ulps"),
        ("kExactUpTo = 0.25", "kExactUpTo = 1e30", NATIVE),
        ("!is_float(storage.expected) ||", "!is_float(format) ||", "true_ties"),
        ("can_tie ? kRoundingUp * kRoundingUp", "can_tie ? 1.5", "steps_that_tie"),
        ("differs_by_steps && std::fmod", "differs_by_steps || std::fmod", "whole_binade"),
        ("x * scale() * (1 - 0x1p-20)", "x * scale() * (1 + 0x1p-20)", NATIVE),
        ("(is_exact ? 1 : kRoundingUp)", "(is_exact ? 1 : 1)", NATIVE),
        ("if (rule.floor >= std::max(for_flushing, least))", "if (least > 0)", NATIVE),
        ("usable(severity.error * kJustBelowOne)", "usable(severity.error)", "ties or everyday"),
        ("params.ulps_away == params.ulps_toward && ", "", NATIVE),
        ("if (has_band) safe.relative", "if (has_band && false) safe.relative", NATIVE),
        (" && storage.numbers != kParts", "", "everyday"),
        ("ties_at_floor ? lanes.exact(error)", "ties_at_floor ? lanes.most()", "everyday"),
        ("{lanes.most(), lanes.exact(error)}", "{lanes.most(), lanes.most()}", "constant_offset"),
        (
            "std::nextafter(next * static_cast<float>(rounding), 0.0f)",
            "next * static_cast<float>(rounding)",
            "ties_at_zero",
        ),
        ("ties_at_atol ? lanes.exact(error) : 0", "ties_at_atol ? lanes.most() : 0", "everyday"),
    ],
    "engine/fast_paths/to_float32.hpp": [
        ("nearest > x ?", "nearest < 0 ?", NATIVE),
        ("x *= 1 - 0x1p-20;", "x *= 1 + 0x1p-20;", NATIVE),
    ],
    "engine/traversal/memory.hpp": [
        ("side.codes += *side.moves++", "++side.moves", "lie_apart"),
    ],
    "engine/traversal/operand_buffer.cpp": [
        ("- row_offsets[row] - row_bytes", "- row_offsets[row + 1]", "lie_apart"),
        ("is_gathered && block_stride_ != 0", "false", "long_runs"),
        ("panel_ ? panel_->course(block).blocks :", "panel_ ? INT64_MAX :", "byte_swapped_panel"),
    ],
    "engine/traversal/panel.cpp": [
        (".blocks = end_ - block.number", ".blocks = end_ - first_", "amid_a_panel"),
        ("origin - before * part", "origin", "amid_a_line"),
        (
            "held == std::tuple(origin_, rows_, block_pitch_)",
            "std::get<1>(held) == rows_",
            "of_a_copy",
        ),
    ],
    "engine/traversal/walk.cpp": [
        ("(axis.extent - 1) / axis.step + 1;", "axis.extent / axis.step;", "position"),
        ("!goes_on && track != but_track", "!goes_on && track < but_track", "other_tracks"),
    ],
    "engine/worker.cpp": [
        ("done += blocks)", "done += blocks + 1)", "position"),
        ("done = block + 1;", "done = block;", "long_runs"),
        ("  judge_backlog();\n  recorder_", "  recorder_", "long_runs"),
    ],
    "kernels/grade.hpp": [
        ("(is_wrong & is_at_an_edge(", "(uniform(false) & is_at_an_edge(", "limit_of_the_rule"),
        (
            "all(is_finite(total)) && is_zero",
            "(all(is_finite(total)) || words) && is_zero",
            "one_planted_input",
        ),
        ("all(is_clear) && has_one_sign", "has_one_sign", "another_binade"),
        ("is_inside(span.least)", "true", "another_binade"),
        ("is_inside(span.most)", "true", "another_binade"),
    ],
    "kernels/blocks.hpp": [
        ("settled_ &= passes", "settled_ = passes", "long_runs"),
        ("Bits(masks[3])) << 32;", "Bits(masks[2])) << 32;", "position"),
    ],
    "kernels/codes.hpp": [
        ("if (x.moves || y.moves)", "if (x.moves && y.moves)", "lie_apart"),
        ("if (!is_zero(Bits(excess))) return -1;", "", "lie_apart"),
        ("passes -= Vector(apart <= allowed)", "passes -= Vector(apart < allowed)", "lie_apart"),
        ("row)) <\n", "row)) <=\n", NATIVE),
        ("unsigned_part) > last", "unsigned_part) >= last", NATIVE),
        ("(x, y) <= most) &", "(x, y) <= Code(most + 1)) &", NATIVE),
        ("line < last;", "line < last - 64;", "position"),
        ("~(apart <= allowed)", "~(apart < allowed)", NATIVE),
        ("(2 * most)", "(2 * most + 1)", NATIVE),
        ("<std::make_signed_t<From>, To>", "<From, To>", "low_bits"),
        ("other += kOthers", "other += 2 * kOthers", "many_nans"),
        (" | (lowest < first)", " | (lowest < first / 2)", "everyday"),
    ],
    "kernels/cursor.hpp": [
        ("moves_ += codes / kStepLanes;", "", "lie_apart"),
        ("is_halfway_ = !is_halfway_;", "", "lie_apart"),
    ],
    "kernels/decode.hpp": [
        ("? sign_bit - 2 : infinity", "? sign_bit - 1 : infinity", "decodes"),
    ],
    "kernels/formulas.hpp": [
        (
            "max(binade(expected) * precision.epsilon, precision.min_ulp)",
            "binade(expected) * precision.epsilon",
            "Edges",
        ),
    ],
    "kernels/histogram.hpp": [
        ("among(in.finite, lane) & among(in.selected, lane)", "among(in.finite, lane)", "its_bins"),
        ("--counters.counts[counter];", "", "in_its_bins"),
        ("has_doubles && (", "has_doubles && false && (", "in_its_bins"),
    ],
    "kernels/lane_set.hpp": [
        ("0x5555555555555555) * 3;", "0x5555555555555555);", "narrow_sums"),
        ("bits &= bits >> 1 & 0x5555555555555555", "bits &= 0x5555555555555555", NATIVE),
    ],
    "kernels/limits.hpp": [
        ("kModulusRaised = 1 + 0x1p-21f", "kModulusRaised = 1 - 0x1p-21f", NATIVE),
    ],
    "kernels/prefilter_f32.hpp": [
        ("magnitude) - 1) &", "magnitude) - 0) &", "rounds_across"),
        ("& 0xff800000", "& 0x7f800000", "rounds_across or near_an_edge"),
        ("(factor > 0) &", "(factor == factor) &", "rounds_across"),
        ("(limits.factor - Float32Limits::kRounding)", "limits.factor", NATIVE),
        ("slope - Float32Limits::kRounding", "slope", "round_away"),
    ],
    "kernels/prefilter_f64.hpp": [
        ("(error <= limit) | equal", "~(error > limit) | equal", "Edges"),
        ("abs(actual - expected) + DBL_MIN;", "abs(actual - expected) / 2;", "Every16BitCode"),
        ("(error > passing)", "(error >= passing)", "dense_failures"),
        ("~may_overflow(applied, bound);", "uniform(true);", "general_path"),
        (
            "min(further, min(min(relative, in_ulps), safe.absolute))",
            "min(min(min(relative, in_ulps), further), safe.absolute)",
            NATIVE,
        ),
        ("? sure.maxima : sure.passes", "? sure.passes : sure.maxima", NATIVE),
    ],
    "kernels/raw_sums.hpp": [
        ("e = only(lanes, step, offset, e), ", "", "narrow_sums"),
        ("Halves(x) >> 8 :", "Halves(x >> 8) :", "narrow_sums"),
    ],
    "kernels/rearrange.hpp": [
        ("int row = tiled_rows;", "int row = tiled_rows + 1;", "everyday"),
        ("(fills_up ? kRows : 0)", "0", "last_page"),
        ("in + (column + i) * stride", "in + column * stride", "transposed_side"),
        ("if (bytes - at > kHalf)", "if (bytes - at > kLine)", "everyday"),
    ],
    "kernels/summing_screen.hpp": [
        ("kBesideNans && !nans.has", "false && !nans.has", "while_the_sums"),
        ("last > SumColumns::kDE", "last > SumColumns::kD", "long_runs"),
        (", all_pass.add(y.e, second.d);", ";", "while_the_sums"),
    ],
    "kernels/block_screen.hpp": [
        ("size_of(d * scale)", "size_of(d)", "while_the_sums"),
        ("largest = most(error, largest);", "", "while_the_sums"),
        ("room_for(factor)", "room_for(factor * 2)", "while_the_sums"),
        ("room_for(slope) &", "room_for(slope * 8) &", "throughout"),
        ("excess < intercept", "excess < 2 * intercept", "throughout"),
        (", all_pass.add(y.e, y.d);", ";", NATIVE),
    ],
    "kernels/sums.hpp": [
        ("rounding <= 2.0, 2 * rounding", "rounding <= 2.0, 0 * rounding", "bias_of_one_ulp"),
        ("rounding <= 2.0, 2 * rounding", "rounding > 0.0, 2 * rounding", "beside_a_tie"),
    ],
    "kernels/row_sums.hpp": [
        ("add(RowColumns::kDE, d * e);\n    largest =", "\n    largest =", "test_rows"),
        ("add(RowColumns::kCount, 1.0), ", "", "test_rows"),
    ],
    "kernels/rules.hpp": [
        ("below_hi = a <= hi;", "below_hi = a < hi;", "NarrowCodes"),
        ("{abs(pair.outward) <= allowed", "{abs(pair.outward) < allowed", "wide_integers"),
        ("{abs(pair.outward) <= allowed", "{abs(pair.difference) <= allowed", "wide_integers"),
        ("is_finite(pair.actual) & (abs", "(abs", "Complex"),
        ("(is_nan(pair.actual) & is_nan(pair.expected))", "is_nan(pair.actual)", "pair_of_types"),
        ("(is_nan(a) & hi_overflows)", "is_nan(a)", "Edges and e4m3fn"),
        ("uniform(format.may_flush) & ", "", "Edges and e5m2"),
    ],
    "kernels/judge.hpp": [
        ("kSubtracts && all(is_finite(total))", "kSubtracts", "in_its_bins"),
    ],
    "kernels/simd/baseline.hpp": [
        ("(is_normal & are_short)", "is_normal", "products_alike"),
        ("(is_normal & are_short)", "are_short", "products_alike"),
    ],
    "kernels/screen.hpp": [
        (" & room_left(binade, fails_nans_below)", "", "from_its_nans"),
        ("(left < kSureFailure)", "(left < 0)", NATIVE),
        (" & ~beyond);", ");", NATIVE),
        ("least(size * relative, least(ulps", "least(size * relative * 2, least(ulps", NATIVE),
        ("lanes.expected == 0 ? limit_at_zero", "lanes.expected == 0 ? absolute", NATIVE),
    ],
    "kernels/screen_sources.hpp": [
        (" & (a - difference == e) &", " &", "among_true_ties"),
        (" & (e != 0);", ";", "ties_at_zero"),
        ("(a == 0 ? exact_scale : scale)", "exact_scale", "many_zeros"),
        ("parts == 0 ? ScreenLimits", "parts == parts ? ScreenLimits", "many_zeros"),
        (" & raises_no_ulps(d.imaginary, e.imaginary)", "", NATIVE),
        ("(square > 0x1p-700)", "(square >= 0.0)", NATIVE),
        ("(square > 0x1p-100f)", "(square >= 0.0f)", NATIVE),
        ("* part_scale > most_error", "* part_scale > most_error * 2", NATIVE),
    ],
    "kernels/stream.hpp": [
        (" | (code == float8_.lone_nan)", "", "decodes"),
    ],
    "model/format.cpp": [
        ("-14, 65504,", "-14, 65472,", "Edges and float16"),
        ("3,    -6, 448,", "3,    -7, 224,", "decodes"),
    ],
    "result/raw_sums.cpp": [
        ("is_actual_zero_ &= other.is_actual_zero_;", "", "output_of_zeros"),
        (" && has_difference_ && others", " && others", "output_of_zeros"),
        ("count_ * 0x1p-149", "0", "narrow_sums"),
        ("kRounding = 134 * 0x1p-24", "kRounding = 0", "narrow_sums"),
    ],
    "sweep/examine.cpp": [
        ("if (grades_.most_ulps < least) return;", "if (words) return;", "many_batches"),
        ("return suspects_[i].lane;", "return i;", "many_batches"),
        ("!any(grades_.special & suspects) && ", "", "test_sweep"),
        ("lane_in_block, verdicts.failed[i]", "lane_in_block, false", "one_planted_input"),
        ("size == 0", "false", "late_flush"),
        ("pairs_.expected, -normal, normal,", "pairs_.expected, normal, -normal,", "at_subnormals"),
        (
            "*limit - margin, *limit + margin, words",
            "*limit + margin, *limit, words",
            "limit_of_the_rule",
        ),
    ],
    "result/verdict.cpp": [
        ("std::abs(value - rule.limit) > bound", "true", "narrow_sums"),
    ],
}
MUTATIONS = [(name, *fault) for name, faults in FAULTS.items() for fault in faults]
