"""What --fail-above judges, its Markdown, and the noise of waits."""
import json
import random
import re

import pytest
from generator import BLOCKED, PREEMPTED
from named_stacks import MS, Stacks, program_with
from support import sear

SMALL = [f"f{number}" for number in range(200)]


@pytest.fixture
def program():
    return program_with([*SMALL, "main", "tree", "table", "nap", "a|`b"])


def write(program, path, counts):
    stacks = Stacks(program)
    for name, count in counts.items():
        stacks.add(name, count)
    return stacks.write(path)


def gate(*words, status):
    return sear("diff", "--fail-above", "10%", *words, status=status).out


def test_many_small_functions_fail_the_total(program):
    files = [write(program, str(n), dict.fromkeys(SMALL, n)) for n in (5, 15)]
    assert (
        "FAIL: the total has grown"
        in gate(*files, status=1)
        == gate(*files, "--gate=Both", status=1)
    )
    assert "FAIL: the total" in gate(*files, "--gate", "total", status=1)
    assert "PASS" in gate(*files, "--gate", "functions", status=0)
    found = json.loads(gate(*files, "--json", status=1))
    assert found["failed"] and found["gate"] == "both" and found["events"][0]["total"]["fails"]


def test_work_that_moves_passes_on_the_total(program):
    files = write(program, "old", {"tree": 1000}), write(program, "new", {"table": 820})
    assert "use --gate total" in gate(*files, status=1)
    assert "PASS: the total" in gate(*files, "--gate", "total", status=0)
    for words in (
        "--gate total",
        "--fail-above 1 --gate all",
        "--fail-above 1 --gate total --min-share 2",
    ):
        sear("diff", *words.split(), *files, status=129)


def test_the_total_is_of_what_passes_the_filters(program):
    old = write(program, "old", {"tree": 1000, "table": 1000})
    new = write(program, "new", {"tree": 1000, "table": 3000})
    assert "[total that passes the filters]" in gate(old, new, "-S", "tree", status=0)
    gate(old, new, "--focus", "table", "--gate", "total", status=1)
    gate(old, new, "--focus", "renamed", status=2)


def test_markdown(program):
    old = write(program, "old", {"a|`b": 1000, "main": 1000})
    new = write(program, "new", {"a|`b": 2000, "main": 1000})
    lines = gate(old, new, "--markdown", status=1).splitlines()
    assert lines[0] == "### FAIL: `cpu-clock` is 50.0% higher in total"
    table = [line for line in lines if line.startswith("|")]
    assert table[2].startswith("| **Total** | 2000.0 ms | 3000.0 ms | +50.0% |") and len(table) == 4
    assert table[3].startswith(r"| `` a\|`b `` in `program` | 1000.0 ms | 2000.0 ms | +100.0% |")
    assert table[3].endswith("| slower, **over the limit** |")
    assert "no sure change" in sear("diff", "--markdown", old, old).out
    sear("diff", "--markdown", "--json", old, new, status=129)


def write_waits(program, path, lengths, state=BLOCKED):
    """As the recorder does, it stores a long wait in pieces."""
    stacks = Stacks(program, "wall-clock")
    for length in lengths:
        whole, rest = divmod(int(length * MS), 50 * MS)
        stacks.add("nap", whole, 50 * MS, state=state).add("nap", bool(rest), rest, state=state)
        stacks.times[1] += 1000
    return stacks.write(path)


def verdict_on_waits(program, base, new, state=BLOCKED):
    files = [write_waits(program, f"run{n}", each, state) for n, each in enumerate(base + new)]
    words = ["--base", *files[: len(base)], "--new", *files[len(base) :]]
    return json.loads(sear("diff", "--json", *words).out)["events"][0]["functions"][0]["verdict"]


def test_waits_of_a_fixed_length_are_exact(program):
    assert verdict_on_waits(program, [[300]], [[400]]) == "slower"
    assert verdict_on_waits(program, [[30] * 50], [[33] * 50]) == "slower"
    assert verdict_on_waits(program, [[300]], [[302]]) == "unsure"
    assert verdict_on_waits(program, [[30] * 50], [[30] * 55], PREEMPTED) == "unsure"


def test_runs_whose_waits_differ_are_noisy(program):
    assert verdict_on_waits(program, [[300], [301], [299]], [[400], [399], [402]]) == "slower"
    assert verdict_on_waits(program, [[200], [300], [400]], [[300], [400], [500]]) == "unsure"


def test_a_few_long_waits_among_many_short_ones_are_chance(program):
    draw = random.Random(1)
    runs = [[0.1 * draw.paretovariate(1.1) for _ in range(1500)] for _ in range(20)]
    verdicts = [verdict_on_waits(program, [a], [b]) for a, b in zip(runs[::2], runs[1::2])]
    assert set(verdicts) == {"unsure"} and max(map(sum, runs)) > 1.5 * min(map(sum, runs))


def test_short_and_long_waits_that_always_come_are_no_noise(program):
    def mix(length):
        return [1] * 10 + [length]

    base, new = ([mix(length + run) for run in range(3)] for length in (100, 400))
    assert verdict_on_waits(program, base, new) == "slower"
    for length in (100, 400):
        stacks = Stacks(program, "wall-clock").add("tree nap", 10, state=BLOCKED, gap=1000)
        stacks.add("table nap", 1, length * MS, state=BLOCKED).add("main", 20).write(str(length))
    assert "FAIL: the total" in gate("100", "400", status=1)
    assert re.search(r"slower +\[total\]", sear("diff", "--stats", "-S", "main", "100", "400").out)


def test_runs_with_a_few_long_waits_by_chance_give_no_verdict(program):
    draw = random.Random(2)
    runs = [[0.1 * draw.paretovariate(1.1) for _ in range(500)] for _ in range(60)]
    sides = [runs[at : at + 3] for at in range(0, 60, 3)]
    assert {verdict_on_waits(program, *pair) for pair in zip(sides[::2], sides[1::2])} == {"unsure"}
