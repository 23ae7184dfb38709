"""The pytest plugin. It lies outside ulpcheck, so that a run without its flags imports no NumPy."""

import pytest

_FLAGS = {
    "--ulpcheck-patch": "use ulpcheck for the assertions of numpy.testing and torch.testing",
    "--ulpcheck-report": "list the tests whose tolerances need attention",
    "--ulpcheck-report-all": "list how much of its tolerance each test used",
    "--ulpcheck-warn-weak": "let the drop-ins warn of a pass that proves nothing",
}


def pytest_addoption(parser: pytest.Parser) -> None:
    for flag, text in _FLAGS.items():
        parser.getgroup("ulpcheck").addoption(flag, action="store_true", help=text)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Patch before a conftest.py can bind the original assertions with ``from ... import``."""
    if early_config.known_args_namespace.ulpcheck_patch:
        _patch(early_config)


def pytest_configure(config: pytest.Config) -> None:
    if config.option.ulpcheck_patch:  # A conftest.py may have set it.
        _patch(config)
    if config.option.ulpcheck_warn_weak:
        _undone_at_the_end(config).setenv("ULPCHECK_WARN_WEAK", "1")
    if config.option.ulpcheck_report or config.option.ulpcheck_report_all:
        from _ulpcheck_pytest.tolerances import ToleranceReport

        config.pluginmanager.register(ToleranceReport(config.option.ulpcheck_report_all))


def _patch(config: pytest.Config) -> None:
    from _ulpcheck_pytest.patching import swap_in_drop_ins

    swap_in_drop_ins(_undone_at_the_end(config))


def _undone_at_the_end(config: pytest.Config) -> pytest.MonkeyPatch:
    patch = pytest.MonkeyPatch()
    config.add_cleanup(patch.undo)
    return patch
