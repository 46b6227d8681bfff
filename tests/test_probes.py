"""`probe` on source lines, inlined functions, variables and USDT probes."""
import os
import re
import shutil
from pathlib import Path

import pytest
from support import PROGRAMS, compile_program, need, need_tracepoints, perf, record, run, sear


@pytest.fixture
def program():
    """Its name, and with that the group of its probes, is this process's own."""
    return compile_program("probed.c", "-O0", output=f"probed{os.getpid()}")


def fired(program, *definitions):
    need_tracepoints()
    if not os.path.exists("/sys/kernel/tracing/uprobe_events"):
        pytest.skip("this kernel has no uprobes")
    events = f"probe_{program.name}:*"
    sear("probe", "-x", program, *(f"--add={each}" for each in definitions))
    try:
        record("-e", events, program)
    finally:
        sear("probe", "-d", events)
    return re.findall(r"\(\w+\) (.*)", sear("script", "-F", "trace").out)


def test_a_line_with_locals_and_members(program):
    assert fired(program, "weigh:4 sum item->weight item->name:string") == [
        f'sum={7 + 2 * n} weight=900 name="bolt"' for n in range(3)
    ]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_an_inlined_function(program, level):
    compile_program("probed.c", level, output=program)
    assert fired(program, "twice value") == ["value=0", "value=1", "value=2"]


def test_a_usdt_probe(program):
    assert fired(program, f"probe_{program.name}:sold=sdt_shop:sold") == [
        f"arg1={n}" for n in (40, 41, 42)
    ]
    assert sear("probe", "-x", program, "-F", "sdt_*").out.split() == ["sdt_shop:sold"]


@pytest.mark.parametrize("text", ["weigh:4 sum item->id", "twice value", "weigh%return $retval"])
def test_the_definition_is_perfs_first(program, text):
    ours, theirs = (tool("probe", "-x", program, "-D", text).out for tool in (sear, perf))
    assert ours.splitlines() == theirs.splitlines()[:1]


def test_lines_and_variables_are_listed(program):
    lines = sear("probe", "-x", program, "-L", "weigh").out
    assert "      3  \tsum += item->id;\n" in lines and "main(" not in lines
    variables = sear("probe", "-x", program, "-V", "weigh:4").out
    assert re.findall(r"\t\t(.*)\t(.*)", variables) == [
        ("int", "round"),
        ("int", "sum"),
        ("struct item*", "item"),
    ]


def test_a_variable_that_is_gone_is_not_guessed(program):
    compile_program("probed.c", output=program)
    assert "optimised away" in sear("probe", "-x", program, "-D", "weigh:5 item", status=1).err


def test_a_build_by_clang_from_a_relative_path():
    need("clang")
    shutil.copy(PROGRAMS / "probed.c", ".")
    run("clang", "-g", "-w", "probed.c", "-o", "probed")
    line = (PROGRAMS / "probed.c").read_text().splitlines().index("\tputs(item->name);") + 1
    by_file, by_function = (
        sear("probe", "-x", "probed", "-D", f"it={place} sum").out
        for place in (f"probed.c:{line}", "weigh@probed.c:4")
    )
    assert by_file == by_function != ""


def test_constants_arguments_on_the_stack_and_inner_members():
    Path("more.c").write_text(
        """struct s { int first; union { int u; }; int bit : 1; int grid[2][3]; };
        volatile unsigned sink;
        static __attribute__((noinline)) void fixed(unsigned k, int n) { sink = k; sink = n; }
        __attribute__((noipa)) long many(struct s *s, int b, int c, int d, int e, int f, long g)
        { return s->u + g; }
        int main(void) { fixed(200, -56); return (int)many(&(struct s){ 0 }, 0, 0, 0, 0, 0, 0); }"""
    )
    words = ["probe", "-x", compile_program(Path("more.c").resolve()), "-D"]
    assert sear(*words, "fixed k n").out.split()[2:] == [r"k=\200:u32", r"n=\-56:s32"]
    assert sear(*words, "many s->u g").out.split()[2:] == ["u=+4(%di):s32", "g=+8(%sp):s64"]
    assert "a bit field" in sear(*words, "many s->bit", status=1).err
    assert "several dimensions" in sear(*words, "many s->grid[1]", status=1).err
