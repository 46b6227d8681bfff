"""sear in perf's place: its options, its name, its files in other tools, and the installation."""
import gzip
import json
import os
import re
from pathlib import Path

import pytest
from support import (
    BUILD,
    ROOT,
    SEAR,
    need,
    need_no_sanitizers,
    need_sampling,
    need_tracepoints,
    perf,
    record,
    run,
    sample_count,
    sear,
)
from test_reading import simple_recording

MAIN_COMMANDS = "record stat report annotate diff script top".split()
HOTSPOT_PARSER = next(Path("/usr/lib").glob("*/libexec/hotspot-perfparser"), None)


def test_most_of_perfs_options_work_and_the_rest_have_advice():
    working = total = 0
    for command in MAIN_COMMANDS:
        theirs = set(perf(command, "--list-opts", status=None).out.split())
        ours = set(sear(command, "--list-opts").out.split())
        working, total = working + len(theirs & ours), total + len(theirs)
        for option in theirs - ours:
            error = sear(command, option, status=129).err
            assert re.search(rf"option {option} (\(-.\) )?is not supported\. (?!Did you)\w", error)
    assert working >= 0.85 * total


def test_perfs_other_commands_have_advice():
    for command in set(perf("--list-cmds").out.split()) - set(sear("--list-cmds").out.split()):
        assert re.search(
            rf"'{command}' is not supported\. (?!Did you|`sear help`)", sear(command, status=1).err
        )


def test_the_compatibility_page_is_what_the_tables_give():
    assert (
        sear("help", "--compatibility").out in (ROOT / "docs/compatibility.md").read_text()
    ), "run: make docs"


def test_under_the_name_perf(calls):
    need_sampling()
    os.symlink(SEAR, "perf")
    assert re.match(r"perf version 6\.1\.\d", run("./perf", "--version").out)
    assert "zstd: [ on  ]" in run("./perf", "version", "--build-options").out
    # As cargo flamegraph calls it.
    done = run(
        "./perf", "record", "-F", 997, "--call-graph", "dwarf,16384", "-g", "-o", "perf.data", calls
    )
    assert re.search(r"\[ perf record: Captured and wrote .* \(\d+ samples\) \]", done.err)
    assert re.search(r"^\t +\w+ main\+0x", run("./perf", "script", "--force").out, re.M)


def test_samply_imports_a_recording(calls):
    need("samply")
    record("-g", calls)
    run("samply", "import", "--save-only", "-o", "profile.json.gz", "perf.data")
    threads = json.load(gzip.open("profile.json.gz"))["threads"]
    assert sum(thread["samples"]["length"] for thread in threads) == sample_count()
    assert max(thread["stackTable"]["length"] for thread in threads) > 5


@pytest.mark.parametrize("words", [["-g"], ["--call-graph", "dwarf"]])
def test_hotspots_parser_reads_a_recording(calls, words):
    if not HOTSPOT_PARSER:
        pytest.skip("hotspot is not installed")
    record(*words, calls)
    statistics = run(HOTSPOT_PARSER, "--input", "perf.data", "--print-stats").out
    assert f"samples: {sample_count()}\n" in statistics
    assert b"__libc_start" in run(HOTSPOT_PARSER, "--input", "perf.data").stdout


def test_the_machine_is_checked():
    need_sampling()
    lines = sear("test").out
    assert re.search(r"your own programs +: Ok", lines) and re.search(r"Stacks: .*: Ok", lines)
    without = sear("test", env={**os.environ, "SEAR_LIBPYTHON": "/nowhere"}).out
    assert re.search(r"Python +: Missing\n +Python scripts need .* Install", without)


def test_a_pager_and_colour_on_a_terminal_only(terminal):
    simple_recording(300).write()
    marking = {"PERF_PAGER": "sed s/^/paged/"}
    terminal("report", "--stdio", "-s", "comm", **marking).shows("paged# Overhead", "status=0")
    assert "\x1b[31m" in terminal("report", "--stdio", "-s", "comm").shows("status=0").screen("-e")
    plain = terminal("--no-pager", "report", "--stdio", "-s", "comm", NO_COLOR=1, **marking)
    assert not re.search("paged|\x1b", plain.shows("status=0").screen("-e"))
    assert not re.search("paged|\x1b", sear("report", env={**os.environ, **marking}).out)
    assert "\x1b[31m" in sear("report", "--stdio-color", "always", "-s", "comm").out


def test_leaving_the_pager_early_is_quiet(terminal):
    need("less")
    simple_recording(20000).write()
    screen = terminal("script", PERF_PAGER="less").shows("simple").lacks("status=")
    screen.press("q").shows("status=").lacks("sear:").is_restored()


@pytest.mark.parametrize("ignored", ["", "trap '' PIPE;"])
@pytest.mark.parametrize("command", ["script", "report -s sym", "script --json"])
def test_a_closed_pipe_ends_quietly(command, ignored):
    simple_recording(20000).write()
    assert len(sear(*command.split()).out) > 4 * 65536  # more than a pipe holds
    done = run("sh", "-c", f"{ignored} ({SEAR} {command}; echo $? >status) | head -1")
    assert done.out and "sear:" not in done.err
    assert Path("status").read_text() in ("0\n", "141\n")


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    root = tmp_path_factory.mktemp("root")
    run(
        "make",
        "-C",
        ROOT,
        "--assume-old=all",
        "install",
        f"BUILD={BUILD}",
        f"DESTDIR={root}",
        "PREFIX=/opt/sear",
    )
    return root / "opt" / "sear"


def test_the_installed_program_needs_nothing_else(installed, calls):
    need_sampling()
    run(installed / "bin/sear", "record", "-g", "-o", "perf.data", calls)
    assert "main" in run(installed / "bin/sear", "report").out
    assert (installed / "share/doc/sear/docs/tutorial.md").exists()


def test_man_pages_have_every_option(installed):
    need("groff")
    for command in sear("--list-cmds").out.split():
        page = installed / f"share/man/man1/sear-{command}.1"
        done = run("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=400n", page)
        assert not done.err and all(
            option in done.out for option in sear(command, "--list-opts").out.split()
        )


@pytest.mark.parametrize(
    "typed, expected",
    [
        ("rec", "record"),
        ("record -g --call-g", "--call-graph"),
        ("sched t", "timehist"),
        ("sched timehist --wak", "--wakeups"),
    ],
)
def test_completion(installed, terminal, typed, expected):
    need("zsh")
    screen = terminal("version").shows("status=0")
    screen.type(f". {installed}/share/bash-completion/completions/sear; clear")
    for shell in ("bash", "zsh"):
        screen.call("send-keys", "-l", f"sear {typed}")
        screen.press("Tab").shows(f"{expected}").press("C-u")
        screen.type("clear; zsh -f").lacks(expected)
        screen.type(f"fpath+=({installed}/share/zsh/vendor-completions); autoload compinit")
        screen.type(f"compinit -uD; clear; echo {shell}$((1+1))")
        screen.shows(f"{shell}2")


@pytest.mark.slow
def test_the_package_names_what_it_needs(tmp_path):
    need("dpkg-shlibdeps", "file")
    need_no_sanitizers()
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path)
    package = next(tmp_path.glob("sear_*.deb"))
    depends = run("dpkg-deb", "-f", package, "Depends").out
    loaded = re.findall(r'", "(.+)"', (BUILD / "generated/libraries.h").read_text())
    assert len(loaded) > 4 and all(
        name in depends for name in [*loaded, "libdw1", "libzstd1", "libc6"]
    )
    run("dpkg-deb", "-x", package, "root")
    assert run("root/usr/bin/sear", "version").out == sear("version").out


@pytest.mark.parametrize("words", [[], ["--exclude-perf"]])
def test_tracepoints_of_sear_itself_can_be_left_out(words, scheduler_alone):
    need_tracepoints()
    work = ["sh", "-c", "echo $PPID $$; sleep 0.1"]
    recorder, workload = record("-a", "-e", "sched:sched_switch", *words, *work).out.split()
    threads = sear("script", "-F", "tid").out.split()
    assert workload in threads and (recorder in threads) == (not words)
