"""Generated code is followed by its frame pointers, but never past a caller."""
import bisect
import collections
import platform
import re
from pathlib import Path

import pytest
from support import NOBODY, SEAR, compile_program, need, record, run, sear, stacks
from test_deep_stacks import RECORD, need_bpf

RIGHT = {
    "outer": ("outer", "main"),
    "middle": ("middle", "outer", "main"),
    "linked_leaf": ("linked_leaf", "middle", "outer", "main"),
    "bare_leaf": ("bare_leaf", "middle", "outer", "main"),
}


@pytest.fixture
def program():
    if platform.machine() != "x86_64":
        pytest.skip("the program is written for x86-64")
    return lambda: compile_program("generated_frames.c", "-fno-omit-frame-pointer")


def whole_share():
    """Fails on a wrong frame in the generated code."""
    starts, names = zip(*(line.split() for line in Path("names").read_text().splitlines()))
    starts = [int(start, 16) for start in starts]
    whole = collections.Counter()
    for sample in sear("script", "-f", "-F", "ip,sym").out.strip().split("\n\n"):
        frames = [(int(ip, 16), name) for ip, name in re.findall(r"(\w+) (\S+)", sample)]
        stack = tuple(
            names[bisect.bisect(starts, ip) - 1] if 0 <= ip - starts[0] < 4096 else name
            for ip, name in frames
        )
        if stack[0] in RIGHT:
            right, cut = RIGHT[stack[0]], stack[-1] == "[cut]"
            assert stack[: len(stack) - cut][: len(right)] == right[: len(stack) - cut]
            whole[not cut] += 1
    assert whole.total() >= 20
    return whole[True] / whole.total()


def test_prologues_epilogues_and_leaves_without_a_frame(program):
    need_bpf()
    run(SEAR, *RECORD, program())
    assert whole_share() >= 0.99


def test_without_privilege_the_code_is_read_from_the_process(open_directory, program):
    run(*NOBODY, "./sear", *RECORD, program())
    assert whole_share() > 0


def test_without_the_code_a_doubtful_frame_is_cut(program):
    record("-e", "cpu-clock:u", "-F", 1000, "--call-graph", "dwarf", program())
    assert 0 < whole_share() < 1


def test_a_frame_that_is_never_linked_is_not_skipped(program):
    record("-e", "cpu-clock:u", "-g", program(), "unlinked")
    assert whole_share() < 1


def test_short_functions_in_node():
    need("node")
    Path("calls.js").write_text(
        """
        function leaf(x) { return (x * 3 + 1) | 0; }
        function middle(x) { let s = 0; for (let i = 0; i < 50; i++) s += leaf(x + i); return s; }
        function outer() { let s = 0; for (let i = 0; i < 2e6; i++) s += middle(i); return s; }
        outer();
        console.log(process.pid);"""
    )
    done = record("-g", "node", "--perf-basic-prof", "--no-turbo-inlining", "calls.js")
    callers = {stack[1] for stack in stacks("--no-inline") if "leaf" in stack[0]}
    Path(f"/tmp/perf-{done.out.strip()}.map").unlink()
    assert callers - {"[cut]"} and not any("outer" in caller for caller in callers)
