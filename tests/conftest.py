"""In CI a skipped test fails, unless `skip_on` marks it as for another platform or Python."""

import os

import pytest

IS_ELSEWHERE = pytest.StashKey[bool]()


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "skip_on(condition, reason): as skipif, for another platform or Python version"
    )


def pytest_itemcollected(item):
    for mark in list(item.iter_markers("skip_on")):
        if mark.args[0]:
            item.add_marker(pytest.mark.skip(reason=mark.kwargs["reason"]))
            item.stash[IS_ELSEWHERE] = True


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    report = yield
    return report if IS_ELSEWHERE in item.stash else refusing_a_skip(report)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return refusing_a_skip((yield))


def refusing_a_skip(report):
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        _, _, reason = report.longrepr
        report.outcome, report.longrepr = "failed", f"CI is set, so it may not skip. {reason}"
    return report
