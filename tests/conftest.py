import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("agreement")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")

# The reasons to skip that no package could remove: the machine, or a peer's release.
UNAVOIDABLE = (
    "there is no CUDA GPU",
    "the GPU has too little memory",
    "long double is float64 here",
    "the C library is not glibc on x86-64",
    "the instruction set is forced",
    "the model hub cannot be reached",
    "other releases have other lines",
    "this onnx has no 6-bit floats",
)

# The files of `pytest -m quick`: a wide spread of subjects, and none that takes long.
QUICK = """test_bad_input test_nothing_hidden test_report test_diagnosis test_rules test_formats
test_reported_cases test_tolerances test_as_they_come test_text_files test_stepio
test_vision test_python test_tree test_public_names""".split()


def pytest_itemcollected(item):
    if item.path.stem in QUICK:
        item.add_marker("quick")


def pytest_ignore_collect(collection_path, config):
    """Merely importing the other files, with torch and JAX, would take most of the quick run."""
    is_other = collection_path.match("test_*.py") and collection_path.stem not in QUICK
    return (is_other and config.getoption("markexpr") == "quick") or None


def pytest_addoption(parser):
    parser.addoption(
        "--require-dependencies",
        action="store_true",
        help="fail a test that would be skipped for want of an optional dependency",
    )


def fail_if_skipped(report, config):
    is_skip = report.skipped and not hasattr(report, "wasxfail")
    if is_skip and config.getoption("require_dependencies"):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        if reason not in UNAVOIDABLE:
            report.outcome, report.longrepr = "failed", f"A dependency is missing: {reason}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return fail_if_skipped((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return fail_if_skipped((yield), collector.config)


@pytest.fixture
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
