"""Breaks a copy of the core in many small ways, and checks that the tests notice each.

It needs the build and pytest groups of pyproject.toml, in an environment with no ulpcheck in it.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]

# The file under csrc/, its text, what replaces that, and the tests that should notice.
MUTATIONS = [
    ("kernels/rules.hpp", "below_hi = a <= hi;", "below_hi = a < hi;", "NarrowCodes"),
    (
        "kernels/rules.hpp",
        "abs(pair.outward) <= allowed",
        "abs(pair.outward) < allowed",
        "wide_integers",
    ),
    (
        "kernels/rules.hpp",
        "abs(pair.outward) <= allowed",
        "abs(pair.difference) <= allowed",
        "wide_integers",
    ),
    ("kernels/rules.hpp", "is_finite(pair.actual) & (abs", "(abs", "Complex"),
    (
        "kernels/rules.hpp",
        "(is_nan(pair.actual) & is_nan(pair.expected))",
        "is_nan(pair.actual)",
        "pair_of_types",
    ),
    ("kernels/rules.hpp", "(is_nan(a) & hi_overflows)", "is_nan(a)", "Edges and e4m3fn"),
    ("kernels/rules.hpp", "uniform(format.may_flush) & ", "", "Edges and e5m2"),
    (
        "kernels/formulas.hpp",
        "max(binade(expected) * precision.epsilon, precision.min_ulp)",
        "binade(expected) * precision.epsilon",
        "Edges",
    ),
    ("kernels/prefilter_f64.hpp", "(error <= limit) | equal", "~(error > limit) | equal", "Edges"),
    (
        "kernels/prefilter_f64.hpp",
        "abs(actual - expected) + DBL_MIN;",
        "abs(actual - expected) / 2;",
        "Every16BitCode",
    ),
    ("kernels/prefilter_f64.hpp", "(error > passing)", "(error >= passing)", "dense_failures"),
    (
        "kernels/prefilter_f64.hpp",
        "~may_overflow(applied, bound);",
        "uniform(true);",
        "general_path",
    ),
    (
        "kernels/prefilter_f32.hpp",
        "    return (error < limit) | (actual == expected);\n  });",
        "    return (error <= limit) | (actual == expected);\n  });",
        "OneType",
    ),
    (
        "kernels/prefilter_f32.hpp",
        "step < kBlockLanes;",
        "step < kBlockLanes - kStepLanes;",
        "position",
    ),
    ("kernels/prefilter_f32.hpp", "      error += rounding;\n", "", "maxima_hold"),
    ("kernels/prefilter_f32.hpp", "      magnitude -= rounding;\n", "", "maxima_hold"),
    ("engine/fast_paths/limits.cpp", "safe.relative <= 0.5 ||", "true ||", "maxima_hold"),
    ("engine/fast_paths/limits.cpp", "safe.relative >= 1 ?", "safe.relative >= 0 ?", "maxima_hold"),
    ("engine/fast_paths/limits.cpp", "nearest > x ?", "nearest < 0 ?", "maxima_hold"),
    ("kernels/equal_codes.hpp", "(furthest > 2)", "(furthest > 3)", "near_an_edge"),
    (
        "kernels/equal_codes.hpp",
        "Bits differing{};\n  for (int line = 0; line < 64 * lines;",
        "Bits differing{};\n  for (int line = 0; line < 64 * lines - 64;",
        "position",
    ),
    ("kernels/prefilter_f32.hpp", "magnitude) - 1) &", "magnitude) - 0) &", "rounds_across"),
    ("kernels/prefilter_f32.hpp", "& 0xff800000", "& 0x7f800000", "rounds_across or near_an_edge"),
    ("kernels/prefilter_f32.hpp", "(factor > 0) &", "(factor == factor) &", "rounds_across"),
    ("kernels/stream.hpp", " | (code == format.lone_nan)", "", "decodes"),
    ("kernels/decode.hpp", "? sign_bit - 2 : infinity", "? sign_bit - 1 : infinity", "decodes"),
    ("engine/fast_paths/limits.cpp", "x *= 1 - 0x1p-20;", "x *= 1 + 0x1p-20;", "one_rounding"),
    ("engine/fast_paths/limits.cpp", "largest - 1}", "largest}", "near_an_edge"),
    (
        "engine/fast_paths/limits.cpp",
        "has_floor ? 1 : first_normal",
        "has_floor ? 1 : 2",
        "near_an_edge",
    ),
    ("model/format.cpp", "-14, 65504,", "-14, 65472,", "Edges and float16"),
    ("model/format.cpp", "3,    -6, 448,", "3,    -7, 448,", "decodes"),
    (
        "engine/traversal/walk.cpp",
        "(axis.extent - 1) / axis.step + 1;",
        "axis.extent / axis.step;",
        "position",
    ),
    ("engine/worker.cpp", "done += page - 1;", "done += page;", "position"),
    (
        "engine/traversal/operand_buffer.cpp",
        "for (int row = 0; row < rows; ++row) {\n      std::memcpy(out + row",
        "for (int row = 1; row < rows; ++row) {\n      std::memcpy(out + row",
        "layouts and not 2_to_the",
    ),
]


def main(*numbers):
    survivors = 0
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "ulpcheck")
        shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "build"))

        def run(*command):
            return subprocess.run(
                [sys.executable, "-m", *command], cwd=copy, capture_output=True, text=True
            )

        for number in map(int, numbers) if numbers else range(len(MUTATIONS)):
            name, old, new, tests = MUTATIONS[number]
            source = (path := copy / "csrc" / name).read_text()
            assert source.count(old) == 1, (name, old)
            path.write_text(source.replace(old, new))
            flags = "--no-build-isolation --no-deps --force-reinstall -Cbuild-dir=build".split()
            flags.append("-Ccmake.define.CMAKE_CXX_FLAGS_RELEASE=-O1")  # It builds sooner.
            run("pip", "install", *flags, ".").check_returncode()
            result = run("pytest", "-qx", "--tb=no", "-rf", "-k", tests)
            path.write_text(source)
            caught = [line for line in result.stdout.split("\n") if line.startswith("FAILED")]
            print(number, name, caught[0][:120] if caught else "SURVIVED", flush=True)
            survivors += not caught
        run("pip", "uninstall", "--yes", "ulpcheck")
    return int(survivors > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
