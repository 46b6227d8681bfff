"""What holds for every recording, tried on seeded random ones."""
import json
import os
import random
import re
from pathlib import Path

import pytest
from generator import CONTEXT_USER, FIELDS, Event, Recording
from support import addresses, rows, sear

SEEDS = range(6)
ALWAYS = ["IP", "TID", "TIME", "CALLCHAIN", "PERIOD"]
OPTIONAL = sorted(set(FIELDS) - {*ALWAYS, "IDENTIFIER", "READ", "WEIGHT", "STACK_USER"})


def random_recording(seed, program, count=400):
    """Stacks of a few functions, so with much recursion, from two CPUs whose times interleave."""
    chance = random.Random(seed)
    fields = [*ALWAYS, *chance.sample(OPTIONAL, 6)]
    recording = Recording(Event(fields=" ".join(fields), registers=7)).load(program)
    recording.fork(2, 1)
    at = addresses(program)
    places = [at[name] + 1 for name in ("hot", "leaf", "passes_on", "main")] + [0x99]
    samples = []
    for time in range(1, count + 1):
        chain = chance.choices(places, k=chance.randint(1, 12))
        samples.append((time, chance.choice([1, 2]), chance.randint(1, 999), chain))
    for start in range(0, count, 50):
        for parity in (0, 1):
            for time, pid, period, chain in samples[start + parity : start + 50 : 2]:
                more = dict(registers=(1, 2, 3), branches=[(chain[0], chain[-1], 1)], weight=time)
                recording.sample(
                    chain[0], time, pid, period=period, chain=[CONTEXT_USER, *chain], **more
                )
        recording.end_round()
    return recording, samples


def read_back(*words, **options):
    objects = map(json.loads, sear("script", "--json", *words, **options).out.splitlines())
    return [
        (it["time"], it["pid"], it["period"], [int(frame["ip"], 16) for frame in it["callchain"]])
        for it in objects
    ]


@pytest.mark.parametrize("seed", SEEDS)
def test_writing_and_reading_is_the_identity(seed, loop):
    recording, samples = random_recording(seed, loop)
    recording.write()
    sear("inject", "-i", "perf.data", "-o", "file.data")
    piped = sear("inject", "-i", "file.data").stdout
    assert read_back() == read_back("-i", "file.data") == read_back(input=piped) == samples
    assert sear("script", "--json", input=piped).out == sear("script", "--json").out


@pytest.mark.parametrize("seed", SEEDS)
def test_self_sums_to_the_total_and_children_count_a_stack_once(seed, loop):
    recording, samples = random_recording(seed, loop)
    recording.write()
    total = sum(period for _, _, period, _ in samples)
    report = sear(
        "report", "--no-branch-stack", "-g", "none", "-s", "sym", "--show-total-period"
    ).out
    table = {row[-1].split()[-1]: row for row in rows(report)}
    assert sum(int(row[2]) for row in table.values()) == total
    assert f"Event count (approx.): {total}\n" in report
    assert all(float(row[1][:-1]) <= float(row[0][:-1]) <= 100 for row in table.values())
    in_hot = addresses(loop)["hot"] + 1
    within = sum(period for _, _, period, chain in samples if in_hot in chain)
    assert table["hot"][0] == f"{100 * within / total:.2f}%"


@pytest.mark.parametrize("seed", SEEDS[:2])
@pytest.mark.parametrize(
    "line",
    ["report --no-branch-stack", "script", "diff perf.data perf.data"]
    + [f"export --format {name}" for name in ("folded", "firefox", "html")],
)
def test_any_number_of_threads_gives_the_same_output(seed, line, loop):
    random_recording(seed, loop, 6000)[0].write()
    outputs = {sear(*line.split(), env={**os.environ, "SEAR_THREADS": n}).out for n in "1258"}
    assert len(outputs) == 1 and "hot" in outputs.pop()


@pytest.mark.parametrize("seed", SEEDS[:3])
def test_a_file_cut_anywhere_gives_the_samples_before_the_cut(seed, loop):
    recording, samples = random_recording(seed, loop, 100)
    stored = [
        samples[start + parity + step]
        for start in (0, 50)
        for parity in (0, 1)
        for step in range(0, 50, 2)
    ]
    if seed == 2:
        recording.compress(300)
    whole = recording.pipe_bytes() if seed == 1 else recording.file_bytes()
    counts = []
    for size in sorted(random.Random(seed).sample(range(len(whole)), 60)) + [len(whole)]:
        Path("perf.data").write_bytes(whole[:size])
        done = sear("script", "-F", "time", "--ns", status=None)
        times = [int(word) for word in re.findall(r"\.(\d{9}):", done.out)]
        assert times == sorted(time for time, *_ in stored[: len(times)])
        assert done.returncode == 0 or (
            done.returncode == 1 and "perf.data" in done.err and not times
        )
        counts.append(len(times))
    assert counts == sorted(counts) and counts[-1] == 100
