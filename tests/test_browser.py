"""Keys, and the screens that they must give."""
import os
import re
import signal
from pathlib import Path

import pytest
from generator import CONTEXT_USER, Event, Recording
from support import addresses, compile_program, instructions, run

FIELDS = "IDENTIFIER IP TID TIME CPU PERIOD CALLCHAIN"


@pytest.fixture
def profile(loop):
    """main calls hot (60) and through it leaf (30); a second thread has passes_on (10)."""
    at, code = addresses(loop), instructions(loop, "hot")
    recording = Recording(Event("cpu-clock", FIELDS)).load(loop)
    recording.fork(1, 1, tid=2)
    recording.comm(1, "helper", tid=2)
    branch = [address for address, text in code if text.startswith("jne")][-1]
    call = next(address for address, text in code if text.startswith("call"))
    for ip, callers, period, tid in [
        (branch, ["main"], 45, 1),
        (call, ["main"], 15, 1),
        (at["leaf"], ["hot", "main"], 30, 1),
        (at["passes_on"], [], 10, 2),
    ]:
        chain = [CONTEXT_USER, ip, *(at[name] + 1 for name in callers)]
        recording.sample(ip, period, tid=tid, period=period, cpu=tid, chain=chain)
    recording.write()
    return recording


def test_chains_fold_and_unfold(profile, terminal):
    t = terminal("report", "--no-children").shows("+ 60.00% loop loop [.] hot", "? help")
    t.press("Down", "+").shows("- 30.00% loop loop [.] leaf", "+ 30.00% leaf")
    t.press("Down", "+").shows("- 30.00% leaf\n hot\n main\n")
    t.press("g").shows("+ 30.00% main")
    t.press("C").lacks("30.00% main").press("E").shows("- 60.00% main\n hot\n")
    t.press("P").shows("Wrote perf.hist.0").press("P").shows("Wrote perf.hist.1").quits()
    assert "- 30.00% main\n        hot\n        leaf\n" in Path("perf.hist.0").read_text()


@pytest.mark.parametrize("out", ["Left", "Escape", "t"])
def test_zoom_into_a_thread_and_out(profile, terminal, out):
    t = terminal("report").shows("helper")
    t.press("End", "t").shows("Thread: helper(2)", "10.00% 10.00% helper").lacks("[.] hot")
    t.press("F").shows("100.00% 100.00% helper").press(out).shows("[.] hot").lacks(
        "Thread:"
    ).quits()


def test_zooms_come_off_in_order(profile, terminal):
    t = terminal("report").shows("[.] hot")
    t.press("d", "t").shows("Thread: loop(1), DSO: loop")
    t.press("/").type("lea").shows("Search: lea", "[.] leaf").lacks("[.] hot")
    t.press("Escape").shows("[.] hot", "Thread:").press("Left").lacks("Thread:").shows("DSO:")
    t.press("Left", "Left").shows("Nothing is zoomed").press("Escape").shows("Quit?").quits("Enter")


def test_the_question_changes_without_the_file(profile, terminal):
    t = terminal("report", "--no-children").shows("[.] hot")
    os.truncate("perf.data", 0)
    t.press("o").type("cpu").shows("90.00% 001", "10.00% 002")
    t.press("o").type("srcline").shows("30.00% loop.c:15")
    t.press("o").type("nonsense").shows("'nonsense' is not supported").press("x")
    t.press("o").type("tid,sym").shows("1:loop").press("y").shows("+ 90.00% 1:loop")
    t.press("+").shows("+ 60.00% [.] hot").press("y", "w", "End", "Up", "Enter").type("2")
    t.shows("CPU: 2", "passes_on").lacks("[.] hot").press("Left", "L").type("50").lacks("leaf")
    t.quits()


def test_help_menu_and_unknown_keys(profile, terminal):
    t = terminal("report").shows("[.] hot")
    t.press("Z").shows("Unknown key 'Z'").press("é").shows("Unknown key 'é'")
    t.press("?").shows("flame graph", "Press any key").press("x", "i").shows("hostname : test")
    t.press("x", "/").type("hot").press("Enter").shows("Annotate hot").press("Enter")
    t.shows("[source: On]").press("Z").shows("Unknown key 'Z'").press("q").shows("Children")
    t.press("r").shows("Show the samples of hot").press("Enter").shows("cpu-clock:", "leaf+0x0")
    t.press("q").shows("Children").quits()


def test_callers_and_callees(profile, terminal):
    t = terminal("report", "--no-children").shows("[.] hot").press("x")
    t.shows("Callers\n 90.00% main", "> 90.00% (self 60.00%) hot", "Callees\n 30.00% leaf")
    t.press("End", "Enter").shows("Callers\n 30.00% hot", "No callees")
    t.press("Left").shows("(self 60.00%)").press("Left").shows("Overhead").quits()


def test_flame_graph(profile, terminal):
    t = terminal("report", width=100).shows("[.] hot").press("f").shows("Flame graph", "▏leaf")
    assert t.screen().splitlines()[2].index("▏passes_on") == 90
    t.press("/").type("HO").shows("[90.00% match 'HO']").press("Down", "Enter").lacks("passes_on")
    t.shows("30.00% (1 samples) leaf").press("Escape").shows("passes_on")
    t.press("i").shows("Inverted").wait(lambda screen: screen.splitlines()[2].find("▏leaf") == 60)
    t.press("Escape").shows("Children").quits()


def test_choice_of_event_and_of_file(profile, loop, terminal):
    recording = Recording(Event("first", FIELDS), Event("second", FIELDS)).load(loop)
    recording.sample(addresses(loop)["hot"], 1)
    recording.sample(addresses(loop)["leaf"], 2, event=1)
    recording.write("two.data")
    t = terminal("report", "-i", "two.data").shows("Available samples", "1 second")
    t.press("Down", "Enter").shows("event 'second'", "[.] leaf").press("Tab").shows("[.] hot")
    t.press("s").shows("perf.data").press("Enter").shows("event 'cpu-clock'").quits()


def arrow_columns(screen):
    return {
        line.index(corner) for line in screen.splitlines() for corner in "┌└├" if corner in line
    }


def test_annotation_arrows_and_hot_spots(profile, terminal):
    t = terminal("annotate", "hot", height=100).is_on("75.00 │").shows("└──jne", "(fused)")
    t.shows("├──cmp", "┌─→")
    for keys in (["J"], ["t"], ["f"], ["s"], ["o"]):
        before = t.screen()
        t.press(*keys).wait(lambda screen: screen != before and "└──jne" in screen)
        (column,) = arrow_columns(t.screen())
        assert (
            next(line for line in t.screen().splitlines() if "imul" in line).index("imul")
            == column + 3
        )
    t.shows("[source: Off]").lacks("squared").press("j").lacks("└──")
    t.press("Tab").is_on("call").press("Tab").is_on("jne").press("BTab").is_on("call")
    t.press("H").is_on("jne").press("t", "t", "p").is_on("45.00").shows("global period").quits()


def test_annotation_follows_jumps_and_calls(profile, terminal):
    t = terminal("annotate", "hot").is_on("jne").press("Enter").wait(lambda s: "└──jne" not in s)
    assert re.search(r"│ *\w+: ", t.selected())
    t.press("Left").is_on("jne").press("/").type("passes_on(").is_on("total += passes_on")
    t.press("Tab", "Tab").is_on("call").press("Right").shows("\npasses_on ")
    t.press("/").type("jmp").is_on("→ jmp leaf").press("Enter").shows("\nleaf ")
    t.press("Escape").is_on("jmp leaf").press("Left").is_on("call passes_on").quits()


def test_the_configuration_hides_source(profile, terminal):
    Path("config").write_text("[annotate]\nhide_src_code = yes\n[tui]\nreport = off\n")
    t = terminal("annotate", PERF_CONFIG="config").shows("[source: Off]")
    t.press("s").shows("[source: On]", "for (long i").press("Left").shows(
        "30.00% cpu-clock loop leaf"
    )
    t.quits().run("report").shows("(Tip:", "status=0")


def renamed(name):
    program = compile_program("loop.c", "-no-pie", "-g0")
    recording = Recording().load(program, name="名前\x1b[2J")
    recording.sample(addresses(program)["hot"], 1, period=3)
    recording.sample(addresses(program)["leaf"], 2)
    recording.write()
    run("objcopy", "--redefine-sym", f"hot={name}", program)


@pytest.mark.parametrize("name", ["hot", "../../escape", "-rf", "関数\x1b]0;title\a", "n" * 2000])
def test_the_annotation_file_is_safe_for_any_name(terminal, name):
    renamed(name)
    Path("victim").write_text("kept")
    Path("hot.annotation").symlink_to("victim")
    terminal("annotate").shows("[source: On]").press("P").shows("Wrote ").quits()
    (written,) = (path for path in Path().glob("*.annotation") if not path.is_symlink())
    assert re.fullmatch(r"\w[\w.:@+-]{0,250}", written.name, re.A) and (
        name != "hot" or written.stem == name
    )
    assert "Event: cpu-clock\n" in written.read_text() and "\x1b" not in written.read_text()
    assert Path("victim").read_text() == "kept"


def test_wide_long_and_hostile_names(terminal):
    renamed("関数\x1b]0;title\a\u202e" + "<long>" * 330 + "end")
    t = terminal("report", "-s", "comm,sym,dso").shows(
        "名前\\x1b[2J [.] 関数\\x1b]0;title\\x07?<long>", "… loop"
    )
    first, second = t.screen().splitlines()[2:4]
    assert first.index("loop") + 2 == second.index("loop")
    t.press("V", "End").shows("end").press("q", "f").shows("▏関数").press("q")
    for width, height in ((10, 3), (1, 1), (200, 50)):
        t.call("resize-window", "-x", width, "-y", height)
        t.press("?", "q", "a", "q", "f", "q") if width > 1 else t.press("Down", "Up")
    t.wait(lambda screen: "? help" in screen.splitlines()[-1] and len(screen.splitlines()) == 50)
    assert "title" not in t.call("display", "-p", "#{pane_title}")
    t.quits()


def test_plain_terminals(terminal):
    renamed("関数")
    t = terminal("report", LC_ALL="C", NO_COLOR="1").shows("[.] ??").press("a").shows("Percent|")
    assert t.screen().isascii() and not re.search(r"\[(\d+;)*[34][0-8][;m]", t.screen("-e"))
    t.press("q").quits()
    assert "\x1b[31m" in terminal("report").shows("関数").press("Down").is_on("leaf").screen("-e")
    terminal("report", TERM="dumb").shows("cannot move its cursor", "(Tip:", "status=0")


def test_the_terminal_is_restored(profile, terminal):
    t = terminal("report").shows("[.] hot").press("C-z").shows("Stopped").is_restored()
    t.type("fg; echo status=$?").shows("[.] hot").press("Down", "a").shows("[source: On]")
    t.quits("C-c")
    for number, status in ((signal.SIGTERM, 143), (signal.SIGBUS, 1), (signal.SIGABRT, 134)):
        t.run("report")
        os.kill(t.shows("? help").process(), number)
        t.shows(f"status={status}", "cut short" if number == signal.SIGBUS else "").is_restored()
