"""Readable names and stacks, and --focus, --ignore and --hide."""
import re

import pytest
from generator import BLOCKED
from named_stacks import MS, Stacks, program_with
from support import PROGRAMS, compile_program, record, rows, run, sear, shares

START = "_start __libc_start_main __libc_start_call_main"
VECTOR_OF = "_ZNSt6vectorI{}E9push_backEv"


def folded(*words):
    text = sear("export", "--format=folded", "-n", *words).out
    pairs = (line.split(";", 1)[1].rsplit(" ", 1) for line in text.splitlines())
    return {stack.replace(";", " "): int(count) for stack, count in pairs}


@pytest.fixture
def calls_of_parse():
    names = f"{START} main parse parse.isra.0 parse.cold lex emit helper".split()
    stacks = Stacks(program_with(names))
    stacks.add(f"{START} main parse lex helper", 40).add(f"{START} main parse.isra.0", 25)
    stacks.add(f"{START} main parse.cold", 5).add(f"{START} main emit helper", 29)
    stacks.add(START, 1).write()


def test_text_for_programs_stays_raw(calls_of_parse):
    assert "parse.isra.0" in sear("report", "--stdio").out + sear("diff", *["perf.data"] * 2).out
    assert all(stack.startswith("_start") for stack in folded())
    assert "__libc_start_main" not in sear("export", "--format=svg").out
    assert "__libc_start_main" in sear("export", "--format=svg", "--no-readable").out


def test_clones_join_and_start_up_frames_go(calls_of_parse):
    assert folded("--readable") == {
        "main parse lex helper": 40,
        "main parse": 30,
        "main emit helper": 29,
        "__libc_start_call_main": 1,
    }
    assert shares("-s", "sym", "--readable")["[.] parse"] == 30
    assert shares("-s", "sym", "--readable", "-S", "parse.cold") == {"[.] parse": 5}
    assert f"{START} main parse" in folded("--readable=Clones")
    assert "main parse.cold" in folded("--readable=startup,names")
    assert "not 'all of it'" in sear("report", "--readable=all of it", status=129).err


def test_functions_that_only_share_a_name_stay_apart():
    names = ["f.lto_priv.0", "f.lto_priv.1", "_Z1gi", "_Z1gd", "_Z1gi.cold", "thread_entry"]
    names += [VECTOR_OF.format(f"16a_long_type_nam{n}") for n in "12"]
    stacks = Stacks(program_with(names))
    for count, name in enumerate(names, 1):
        stacks.add(f"thread_entry {name}", count)
    stacks.write()
    report = sear(
        "report", "--readable", "--no-children", "-g", "none", "-F", "overhead,sample,sym"
    )
    assert sorted((row[2][4:], int(row[1])) for row in rows(report.out)) == [
        ("f", 1),
        ("f", 2),
        ("g", 4),
        ("g", 3 + 5),
        ("std::vector<...>::push_back", 7 + 8),
        ("thread_entry", 6),
    ]
    assert all(stack.startswith("thread_entry ") for stack in folded("--readable"))


def test_focus_ignore_and_hide(calls_of_parse):
    def own(*words):
        return shares("-s", "sym", *words)

    assert own("--focus", "^emit$") == {"[.] helper": 29}
    assert own("--focus", "^emit$", "--percentage", "relative") == {"[.] helper": 100}
    assert own("--ignore", "parse|emit") == {"[.] __libc_start_call_main": 1}
    assert own("--focus=helper", "--ignore=lex", "--hide=helper") == {"[.] emit": 29}
    assert folded("--hide=start|^lex$|parse") == {
        "main helper": 40,
        "main": 30,
        "main emit helper": 29,
    }
    assert re.search(
        r"29.00% +\+0.00% .* helper\n", sear("diff", "--focus=emit", *["perf.data"] * 2).out
    )
    assert (
        "--hide takes a regular expression"
        in sear("export", "--hide=(", "-o", "x.svg", status=129).err
    )


def test_idle_threads_become_one_row():
    stacks = Stacks(program_with("main serve nap poll".split()), "wall-clock")
    stacks.add("main serve", 50).add("main poll", 1, 50 * MS, state=BLOCKED)
    for tid in (2, 3):
        stacks.thread(tid, f"bio{tid}").add("nap", 2, 50 * MS, tid, state=BLOCKED)
    stacks.thread(4, "brief").add("nap", 1, 20 * MS, 4, state=BLOCKED)
    stacks.thread(5, "woken").add("nap", 1, 79 * MS, 5, state=BLOCKED).add("serve", tid=5).write()
    assert shares("-s", "comm,sym", "--readable") == {
        "[idle] [.] [threads that never ran]": 50,
        "woken [.] nap": 19.75,
        "program [.] serve": 12.5,
        "program [.] poll": 12.5,
        "brief [.] nap": 5,
        "woken [.] serve": 0.25,
    }
    assert (
        "never ran" not in sear("report").out + sear("report", "--readable", "--state=blocked").out
    )


def test_where_nothing_runs_the_first_thread_is_the_answer():
    stacks = Stacks(program_with(["main", "nap"]), "wall-clock").thread(2, "other")
    stacks.add("main", 1, 100 * MS, state=BLOCKED).add("nap", 1, 100 * MS, 2, state=BLOCKED).write()
    assert shares("-s", "sym", "--readable") == {"[.] main": 50, "[.] [threads that never ran]": 50}


def test_templates_and_libc(terminal):
    record("-g", "-F", 4000, compile_program("templates.cpp", compiler="g++"))
    found = folded("--readable")
    assert max(found, key=found.get) in ("main index_words memcmp", "main index_words")
    user = {name for stack in found for name in stack.split()}
    assert not any(
        re.search(r"__GI_|GLIBC|__cxx11|\(inlined", name) for name in user if "main" in name
    )
    assert not any("(inlined)" in stack for stack in found if stack.startswith("main index_words"))
    lines = shares("-s", "srcline", "--readable", "--hide", r"\.so|std::|@plt|kernel")
    assert max(lines, key=lines.get) == "templates.cpp:11"

    # An early sample may fall in the loader, or in the start-up code itself, and has a row then.
    t = terminal("report", "--time", "50%-100%").is_on("[.] main")
    t.shows("[.] index_words", "[.] memcmp", "R raw")
    assert "_start" not in t.screen() and "std::map<" not in t.screen()
    t.press("R").shows("[.] _start", "std::map<", ", raw").press("R").lacks("_start").quits()


def test_an_inlined_function_has_one_self(loop, terminal):
    record("-g", "-e", "cpu-clock:u", loop)
    own = shares("-s", "sym", "--readable")["[.] squared (inlined)"]
    t = (
        terminal("report", "squared")
        .is_on(f"{own:.2f}% loop")
        .press("x")
        .shows(f"(self {own:.2f}%)")
    )
    t.press("q", "R").is_on(" 0.00% loop").press("x").shows("(self 0.00%)").press("q").quits()
    # Without its host, it is not inlined into another function.
    sear("export", "--hide=^hot$", "--readable", "-o", "hidden.pb.gz")
    assert "main squared" in folded("-i", "hidden.pb.gz")


@pytest.mark.slow
def test_rust(rustc):
    run("rustc", "-O", "-g", PROGRAMS / "threads.rs")
    record("-g", "-e", "cpu-clock:u", "./threads")
    roots = {
        stack.split(" threads::count")[0] for stack in folded("--readable") if "::count" in stack
    }
    assert len(roots) == 2 and all(
        re.fullmatch(r"threads::main(::\{.*\})?", root) for root in roots
    )


@pytest.mark.parametrize("started", [0, 1])
def test_threads_whose_wait_may_be_the_cause_stay(started):
    waits = ["read", "pthread_cond_wait", "pthread_mutex_lock"]
    stacks = Stacks(program_with(["main", *waits]), "wall-clock", enable_on_exec=started)
    for tid, wait in enumerate(waits, 2):
        stacks.thread(tid, "worker").add(wait, 1, 100 * MS, tid, state=BLOCKED)
    stacks.add("main", 100).write()
    assert folded("--readable").keys() & waits == {"pthread_mutex_lock", *["read"] * started}


def test_either_name_chooses_a_function(terminal):
    program = compile_program("loop.c", "-no-pie")
    run("objcopy", "--redefine-sym", "leaf=leaf.isra.0", program)
    Stacks(program).add("main hot leaf.isra.0", 3).add("main hot").write()
    assert shares("-s", "sym", "--focus", "^leaf$") == {"[.] leaf.isra.0": 75}
    assert shares("-s", "sym", "-S", "leaf") == {}
    assert "leaf.isra.0" in sear("annotate", "--stdio", "leaf").out
    t = terminal("report", "-S", "leaf,main").shows("[.] leaf").press("R").shows("[.] leaf.isra.0")
    t.press("x").shows("100.00% (self 0.00%) main", "100.00% hot").press("R").shows("simplified")
    t.press("q").quits()


def test_the_users_own_templates_keep_their_arguments():
    names = [f"_Z5parseI14{kind}ParserImplEvv" for kind in ("Fast", "Slow")]
    Stacks(program_with(names)).add(names[0]).add(names[1]).write()
    assert folded("--readable") == {"parse<FastParserImpl>": 1, "parse<SlowParserImpl>": 1}
