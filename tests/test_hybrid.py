"""Recordings of a hybrid CPU: to a user, cycles is one event."""
import re
from pathlib import Path

import pytest
from generator import Event, Recording
from hardware import Machine, alder_lake
from support import addresses, corpus_file, rows, sear

FIELDS = "IDENTIFIER IP TID TIME PERIOD"
INTEL = {"cpu_core": 4, "cpu_atom": 10}
ARM = {"armv8_cortex_a72": 8, "armv8_cortex_a53": 9}


def write(loop, samples, path="perf.data", pmus=INTEL, names=("cycles",)):
    """`samples` gives for each event how many are in each function."""
    events = [
        Event(f"{pmu}/{name}/u", FIELDS, 0, kind << 32 | config)
        for config, name in enumerate(names)
        for pmu, kind in pmus.items()
    ]
    recording, at = Recording(*events).load(loop), addresses(loop)
    for event, counts in enumerate(samples):
        for function, count in counts.items():
            for time in range(count):
                recording.sample(at[function], time + 1, period=1000, event=event)
    recording.write(path)


BOTH = [{"hot": 50, "leaf": 10}, {"hot": 10, "leaf": 30}]


def folded(*words):
    done = sear("export", "-n", "--format", "folded", "-o", "-", *words)
    return sorted(line.split(";")[-1] for line in done.out.splitlines()), done.err


@pytest.mark.parametrize("pmus", [INTEL, ARM])
def test_exports_have_every_kinds_samples(loop, pmus):
    write(loop, BOTH, pmus=pmus)
    assert folded() == folded("-e", "cycles") == (["hot 60", "leaf 40"], "")
    assert folded("-e", list(pmus)[1] + "/cycles/")[0] == ["hot 10", "leaf 30"]
    assert folded("--no-hybrid-merge")[0] == ["hot 50", "leaf 10"]


def test_text_is_perfs_unless_asked(loop):
    write(loop, BOTH + [{"leaf": 1}, {"leaf": 3}], names=("cycles", "instructions"))
    assert sear("report").out.count("# Samples: ") == 4
    text = sear("report", "--hybrid-merge", "-s", "sym").out
    assert re.findall(r"Samples: (\d+) +of event '(.*)'", text) == [
        ("100", "cycles:u"),
        ("4", "instructions:u"),
    ]
    assert rows(text) == [("60.00%", "[.] hot"), ("40.00%", "[.] leaf"), ("100.00%", "[.] leaf")]


def test_the_browser_merges(loop, terminal):
    write(loop, BOTH)
    terminal("report").shows("'cycles:u'", "60.00% loop loop [.] hot").quits()


def test_the_gate_does_not_mind_where_a_run_lands(loop):
    same = {"hot": 600, "leaf": 400}
    write(loop, [same, {}], "big")
    write(loop, [{}, same], "small")
    write(loop, [same], "only_small", {"cpu_atom": 10})
    write(loop, [{}, {"hot": 1200, "leaf": 400}], "slower")
    for pair in ["big", "small"], ["small", "big"], ["big", "only_small"]:
        sear("diff", "--fail-above", 10, *pair)
    assert "hot" in sear("diff", "--fail-above", 10, "big", "slower", status=1).out


def test_a_real_recording():
    text = sear("report", "-f", "--hybrid-merge", "-i", corpus_file("hybrid.data")).out
    assert re.findall(r"Samples: (\d+) +of event '(.*)'", text) == [("7", "cycles:ppp")]


def test_top_and_groups(threads, background):
    model = Machine(alder_lake)
    model.record("-e", "{cycles,instructions}", threads, 0.05)
    text = sear("report", "--hybrid-merge").out
    assert re.findall(r"of events '(.*)'", text) == ["anon group { cycles, instructions }"]
    Path("opened").unlink()
    process = background("sh", "-c", "until grep -sq '^10 ' opened; do sleep 0.05; done; sleep 1")
    Path("proc", str(process.pid)).symlink_to(f"/proc/{process.pid}")
    text = model.sear("top", "--stdio", "--hybrid-merge", "-d", 0.1, "-p", process.pid).out
    assert set(re.findall(r"\S*cycles\S*", text)) == {"[cycles]"}
