import json
import re
from pathlib import Path

import pytest
from generator import Event, Recording
from support import addresses, compile_program, perf, run, sear

NAMES = ["hot", "leaf", "passes_on", "main", "_start"]


def write(path, program, counts, period=1000, event=None, names=NAMES):
    recording, at = Recording(event or Event()).load(program), addresses(program)
    for name, count in zip(names, counts):
        for time in range(count):
            recording.sample(at[name], time + 1, period=period)
    return recording.write(path)


@pytest.fixture
def three(loop):
    counts = {"A": [50, 21, 0, 10, 19], "B": [0, 70, 0, 15, 42], "C": [30, 25, 9, 0, 100]}
    return [write(name, loop, each) for name, each in counts.items()]


def cells(text):
    """Without the widths of keys, which perf takes from rows that it does not show."""
    return [re.sub(r"(\.{10,}|(?<=[a-z]) +)", " ", line).rstrip() for line in text.splitlines()]


@pytest.mark.parametrize(
    "options",
    ["", "-c delta", "-c ratio -F", "-c wdiff:2,3 -p -F", "-o 0 -p", "-o 2 -c delta -F", "-b", "-q"]
    + ["-t , -c ratio -p", "-s sym", "-s comm,dso", "-S hot,leaf --percentage relative"],
)
@pytest.mark.parametrize("files", ["ABC", "BAC", "CB"])
def test_the_table_is_perfs(three, options, files):
    if "-o 2" in options and len(files) < 3:
        assert "from 0 to 1" in sear("diff", *options.split(), *files, status=129).err
        return
    if options == "-b" and files == "CB":
        assert re.findall(r"([\d.]+)% .* (\w+)\n", sear("diff", "-b", *files).out) == [
            ("15.24", "leaf"),
            ("60.98", "_start"),
        ]
        return
    ours, theirs = (tool("diff", *options.split(), *files).out for tool in (sear, perf))
    if "wdiff" in options and len(files) > 2:  # perf's columns slip by one there
        assert ours.split("#\n")[-1].split() == theirs.split("#\n")[-1].split()
    else:
        assert cells(ours) == cells(theirs)


def test_rows_without_a_baseline_go_by_the_next_column(loop):
    files = [write(n, loop, c) for n, c in zip("ABC", ([9], [9, 1, 2], [9, 8, 1, 5, 3]))]
    text = sear("diff", "-o", "0", "-c", "delta", "-q", *files).out
    assert re.findall(r"\] (\w+)", text) == ["hot", "passes_on", "leaf", "main", "_start"]


def test_small_differences_are_shown(loop):
    write("perf.data.old", loop, [30000, 1])
    write("perf.data", loop, [30000, 2])
    assert re.search(r"0\.00% +\+0\.00% +loop +\[\.\] leaf", sear("diff").out)


def test_functions_match_across_rebuilds(loop):
    Path("v2").mkdir()
    rebuilt = compile_program("loop.c", "-no-pie", "-O0", output="v2/loop")
    run("objcopy", "--redefine-sym", "leaf=leaf.isra.7", rebuilt)
    write("old", loop, [300, 100])
    write("new", rebuilt, [100, 300], names=["hot", "leaf.isra.7"])
    assert re.search(r"25.00% +\+50.00% +loop +\[\.\] leaf\n", sear("diff", "old", "new").out)
    write("new", rebuilt.rename("other").resolve(), [100, 300], names=["hot", "leaf.isra.7"])
    done = sear("diff", "--stats", "old", "new")
    assert (
        re.search(r"\+200.0% .* slower +loop +\[\.\] leaf\n", done.out) and "new build" in done.err
    )


def judged(*words, status=0):
    (event,) = json.loads(sear("diff", "--json", *words, status=status).out)["events"]
    return event, {row["symbol"]: row for row in event["functions"]}


def test_only_what_changed_gets_a_verdict(loop):
    write("old", loop, [2000, 2000, 3])
    write("new", loop, [4000, 2000, 9], period=500)
    assert [row["verdict"] for row in judged("old", "new")[1].values()] == [
        "faster",
        "unsure",
        "untested",
    ]
    write("new", loop, [2600, 2000, 9])
    event, rows = judged("old", "new")
    assert (event["tested"], event["noise"], event["total"]["base"]) == (
        2,
        "sampling only",
        4003000,
    )
    assert (rows["hot"]["change_percent"], rows["hot"]["verdict"]) == (30, "slower")
    assert 20 < rows["hot"]["low_percent"] < 21 and 40 < rows["hot"]["high_percent"] < 41
    assert (rows["leaf"]["change_percent"], rows["leaf"]["verdict"]) == (0, "unsure")
    text = sear("diff", "--stats", "old", "new").out
    assert "sampling noise only" in text and re.search(r"2.0 ms +2.6 ms +\+30.0% .*slower", text)


def test_runs_that_disagree_widen_the_interval(loop):
    def sides(base, new):
        names = [write(f"run{i}", loop, [count, 2000]) for i, count in enumerate(base + new)]
        return ["--base", *names[:3], "--new", *names[3:]]

    event, rows = judged(*sides([2000, 2010, 1990], [2400, 2390, 2410]))
    assert event["noise"] == "sampling and run-to-run" and rows["hot"]["verdict"] == "slower"
    assert judged(*sides([1500, 2000, 2500], [1900, 2400, 2900]))[1]["hot"]["verdict"] == "unsure"


def test_the_gate(loop):
    write("old", loop, [20000, 2000, 20])
    write("new", loop, [20000, 2600, 100])
    assert "FAIL: loop [.] leaf" in sear("diff", "--fail-above", "10%", "old", "new", status=1).out
    assert "1 may have" in sear("diff", "--fail-above", "25", "old", "new").out
    sear("diff", "--fail-above", "25", "--min-share", "0.1", "old", "new", status=1)
    sear("diff", "--fail-above", "10%", "new", "old")
    assert judged("--fail-above=10", "old", "new", status=1)[1]["leaf"]["fails"]


def test_errors_are_not_regressions(three, loop):
    write("faults", loop, [100], event=Event("page-faults", config=2))
    write("empty", loop, [])
    Path("config").write_text("[broken\n")
    for other, cause in [("missing", "missing"), ("faults", "no event"), ("empty", "no samples")]:
        assert cause in sear("diff", "--fail-above", "1", "A", other, status=2).err
    sear("diff", "--fail-above", "1", "A", "B", env={"PERF_CONFIG": "config"}, status=2)
    for words in (
        "--fail-above much A B",
        "--stats A B C",
        "--base A",
        "-c cycles A B C",
        "--stats -p A B",
    ):
        sear("diff", *words.split(), status=129)
    assert "cannot be empty" in sear("diff", "-t", "", "A", "B", status=129).err
