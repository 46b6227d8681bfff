import collections
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from expected_skips import is_expected
from runtimes import is_fetched
from stores import cluster, current_engine, relay, store  # noqa: F401
from support import ROOT, SANITIZED, SANITIZER_EXIT, SEAR, compile_program, need, need_root
from support import paranoia, run, scheduler_lock, task_fields, user_time, wait_until
from terminal import Terminal

REAL_HOME = Path.home()
WHOLLY_SANITIZED = "bad_input limits line_tables properties reading report threads units".split()
for variable in ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"):
    os.environ[variable] = f"exitcode={SANITIZER_EXIT}"
os.environ["ASAN_OPTIONS"] += ":detect_odr_violation=0"  # it is slow, and about C++
# It guesses where a loaded library's thread-local data ends, and now and then scans address 0.
os.environ["ASAN_OPTIONS"] += ":intercept_tls_get_addr=0"
os.environ["LSAN_OPTIONS"] = f"suppressions={ROOT}/tests/leaks.supp:print_suppressions=0"


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    """Keeps the tests away from the user's cache and configuration."""
    os.environ["HOME"] = str(tmp_path_factory.mktemp("home"))
    os.environ["LC_ALL"], os.environ["PERF_PAGER"] = "C", "cat"
    for name in ("PERF_BUILDID_DIR", "PERF_CONFIG", "DEBUGINFOD_URLS", "XDG_CACHE_HOME"):
        os.environ.pop(name, None)


@pytest.fixture(autouse=True)
def scratch_directory(tmp_path, monkeypatch):
    """A home of its own too: what one test has put in the cache would give names to the next."""
    monkeypatch.chdir(tmp_path)
    with tempfile.TemporaryDirectory(dir=tmp_path.parent, ignore_cleanup_errors=True) as home:
        monkeypatch.setenv("HOME", home)
        yield


@pytest.fixture(scope="session")
def calls(tmp_path_factory):
    output = tmp_path_factory.mktemp("calls") / "calls"
    return compile_program("calls.c", "-O0", "-fno-omit-frame-pointer", output=output)


@pytest.fixture(scope="session")
def threads(tmp_path_factory):
    return compile_program("threads.c", output=tmp_path_factory.mktemp("threads") / "threads")


@pytest.fixture(scope="session")
def loop(tmp_path_factory):
    return compile_program("loop.c", "-no-pie", output=tmp_path_factory.mktemp("loop") / "loop")


@pytest.fixture
def terminal():
    """Starts commands in terminals that are closed when the test is over."""
    need("tmux")
    opened = []

    def start(*words, **options):
        opened.append(Terminal(**options))
        opened[-1].run(*words)
        return opened[-1]

    yield start
    for each in opened:
        each.close()


@pytest.fixture
def background():
    """Starts processes that are ended when the test is over."""
    started = []

    def start(*words, **options):
        options.setdefault("stdin", subprocess.DEVNULL)
        started.append(subprocess.Popen([str(word) for word in words], **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def spinning(threads, background):
    """A process whose first thread sleeps, and whose two `tids` are in hot()."""
    process = background(threads, 100)
    pid = process.pid
    wait_until(lambda: len(os.listdir(f"/proc/{pid}/task")) == 3)
    process.tids = sorted(set(os.listdir(f"/proc/{pid}/task")) - {str(pid)})
    wait_until(lambda: all(user_time(pid, tid) for tid in process.tids))
    wait_until(lambda: task_fields(pid, pid)[0] == "S")
    return process


@pytest.fixture
def open_directory(monkeypatch):
    """A working directory, with a copy of sear, that an unprivileged user may use."""
    need_root()
    if paranoia() != 2:
        pytest.skip("this needs kernel.perf_event_paranoid to be 2")
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o777)
        shutil.copy(SEAR, directory)
        monkeypatch.chdir(directory)
        monkeypatch.setenv("HOME", directory)
        yield directory


@pytest.fixture
def rustc(monkeypatch):
    need("rustc")
    monkeypatch.setenv("RUSTUP_HOME", os.environ.get("RUSTUP_HOME", f"{REAL_HOME}/.rustup"))
    if run("rustc", "--version", status=None).returncode:
        pytest.skip("rustc has no toolchain")


@pytest.fixture
def scheduler_alone():
    with scheduler_lock():
        yield


def pytest_addoption(parser):
    parser.addoption("--strict-skips", action="store_true", help="fail on an unexpected skip")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    cases = collections.Counter()
    for item in items:
        values = item.callspec.params.values() if hasattr(item, "callspec") else []
        if any(is_fetched(value) for value in values):
            item.add_marker("slow")
        elif item.get_closest_marker("costly_cases") and not item.get_closest_marker("slow"):
            if cases[item.function] % 3:
                item.add_marker("slow")
            cases[item.function] += 1
    if SANITIZED:
        thin_out([item for item in items if not item.get_closest_marker("slow")])


def thin_out(items):
    """The tests of one file mostly run the same code, which is what the sanitizers look at."""
    counts = collections.Counter()
    for item in items:
        if item.path.stem.removeprefix("test_") not in WHOLLY_SANITIZED and counts[item.path] % 3:
            item.add_marker("slow")
        counts[item.path] += 1


def refuse_unexpected_skip(config, report):
    if report.skipped and config.getoption("--strict-skips"):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        if not is_expected(reason):
            report.outcome = "failed"
            report.longrepr = f"skipped for a reason that is not in expected_skips.py: {reason}"


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    refuse_unexpected_skip(item.config, (yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report(collector):
    refuse_unexpected_skip(collector.config, (yield).get_result())


def pytest_terminal_summary(terminalreporter):
    """Adds this run's counts to the file from which .ci/run makes its last line."""
    count = {
        kind: len(terminalreporter.stats.get(kind, [])) for kind in ("passed", "failed", "error")
    }
    if "SEAR_TEST_COUNTS" in os.environ and not hasattr(terminalreporter.config, "workerinput"):
        with open(os.environ["SEAR_TEST_COUNTS"], "a") as file:
            print(count["passed"], count["failed"] + count["error"], file=file)
