"""`sear summary` and `sear run`."""
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import unicodedata
from pathlib import Path

import pytest
from generator import BLOCKED, PREEMPTED
from named_stacks import MS, Stacks, program_with
from support import CORPUS, PROGRAMS, SEAR, compile_program, corpus_file, need_sampling, record
from support import run, sear, wait_until

PUSH_BACK = "_ZNSt6vectorI20a_rather_long_structE9push_backEv"


def summary(*words):
    return json.loads(sear("summary", "--json", *words).out)


def screen(*words, columns=80):
    return sear("summary", *words, env={**os.environ, "COLUMNS": str(columns)}).out


def run_json(*words, **options):
    need_sampling()
    return json.loads(sear("run", "-e", "cpu-clock", "--json", *words, **options).out)


def width(line):
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in line)


@pytest.fixture
def known():
    stacks = Stacks(program_with(f"_start main load save parse {PUSH_BACK} __memcpy".split()))
    stacks.add("_start main load parse parse", 400).add("_start main save parse", 100)
    stacks.add(f"_start main load {PUSH_BACK} __memcpy", 300).add("_start main save kernel", 200)
    stacks.write()


def test_every_figure_follows_from_the_samples(known):
    found = summary()
    assert (found["total"], found["samples"], found["command"]) == (1000 * MS, 1000, "program")
    assert [found["parts"][part] for part in ("own", "libraries", "kernel")] == [50, 30, 20]
    parse, memcpy, kernel = found["functions"]
    assert (parse["name"], parse["percent"], parse["margin"]) == ("parse", 50, 3.09)
    assert (parse["path"], parse["path_percent"]) == (["main", "load"], 40)
    assert memcpy["path"] == ["main", "load", "std::vector<...>::push_back"]
    assert (kernel["kind"], kernel["path"]) == ("kernel", ["main", "save"])
    assert found["unsampled_percent"] == 0 and found["next"][0]["command"] == "sear annotate parse"
    text = screen()
    assert re.search(r"50.0% \+/-3.1 +parse\n +80% of it via main > load\n", text)
    assert "100.0% has no line, mostly in program. Build it with -g." in text


def test_filters_narrow_it(known):
    assert [each["percent"] for each in summary("--focus=^save$")["functions"]] == [66.67, 33.33]
    assert summary("--focus=^save$")["unsampled_percent"] is None
    assert "no sample passes" in sear("summary", "--focus=nothing", status=1).err
    assert "one recording" in sear("summary", "perf.data", "perf.data", status=129).err


def test_a_function_without_a_main_caller_has_no_made_up_path():
    stacks = Stacks(program_with("main a b c hot".split()))
    stacks.add("main a hot", 35).add("main b hot", 33).add("main c hot", 32).write()
    assert "35% of it via main > a\n" in screen()


def test_time_between_samples_leads_to_wall():
    Stacks(program_with(["main"])).add("main", 100, gap=3 * MS).write("a b.data")
    found = summary("a b.data")
    assert (
        found["unsampled_percent"] == 75
        and found["next"][0]["command"] == "sear run --wall COMMAND"
    )
    assert shlex.split(found["next"][1]["command"]) == [
        "sear",
        "annotate",
        "-i",
        "a b.data",
        "main",
    ]
    assert "waiting, about 75% of the elapsed time" in screen("a b.data")


def test_a_recording_that_may_have_paused_claims_no_waiting():
    stacks = Stacks(program_with(["main"])).add("main", 100, gap=3 * MS)
    words = b"".join(map(stacks.recording.text, ["perf", "record", "--control=fd:3"]))
    stacks.recording.features[11] = stacks.recording.pack("I", 3) + words
    stacks.write()
    assert summary()["unsampled_percent"] is None and "waiting" not in screen()


def test_wall_clock_time_without_its_idle_threads():
    stacks = Stacks(program_with("main serve poll nap".split()), "wall-clock").thread(2, "bio")
    stacks.add("main serve", 30).add("main poll kernel", 1, 60 * MS, state=BLOCKED)
    stacks.add("main serve", 1, 10 * MS, state=PREEMPTED).add("nap", 1, 100 * MS, 2, state=BLOCKED)
    stacks.write()
    found = summary()
    assert [found["parts"][part] for part in ("own", "blocked", "waiting")] == [30, 60, 10]
    assert [(each["name"], each["state"]) for each in found["functions"]] == [
        ("poll", "blocked"),
        ("serve", "running"),
        ("serve", "waiting"),
    ]
    assert found["idle_threads"] == ["bio"] and "1 thread that never ran: bio" in screen()


@pytest.mark.parametrize("columns", [40, 61, 80, 200])
def test_it_fits_the_screen_whatever_the_names(columns):
    names = [f"{'関数' * 30}{n}" for n in range(12)] + ["rm\x1b[2J;$(x)'"]
    stacks = Stacks(program_with(names))
    for place, name in enumerate(names):
        stacks.add(names[:place] + [name], 10 + 100 * (place == 12))
    for number in range(9):
        stacks.recording.mmap(1, (number + 1) << 32, 4096, f"/missing/lib{number}.so")
        stacks.at[number] = (number + 1) << 32
        stacks.add([number], 20)
    stacks.recording.add_with_id(2, stacks.recording.words([100, 25]))
    stacks.write()
    lines = screen(columns=columns).splitlines()
    assert len(lines) <= 40 and max(map(width, lines)) <= columns and "\x1b" not in "".join(lines)
    assert "5.7% lost" in " ".join(" ".join(lines).split()) and "Next" in lines
    assert shlex.split(summary()["next"][0]["command"]) == ["sear", "annotate", r"rm\x1b[2J;$(x)'"]


def test_any_recording_has_a_summary():
    for name in sorted(corpus_file("").glob("*.data")):
        done = sear("summary", "-f", CORPUS / name, status=None)
        lines = done.out.splitlines()
        assert 5 < len(lines) <= 40 and max(map(width, lines)) <= 80 or "no samples" in done.err


def test_the_line_of_the_user_has_the_work_of_the_library():
    program = compile_program("templates.cpp", compiler="g++")
    found = run_json(program)
    line = found["lines"][0]
    assert (Path(line["file"]).name, line["line"]) == ("templates.cpp", 11) and line["percent"] > 75
    assert line["text"] == "seen[std::to_string(i * 7919 % 100003)]++;"
    assert all(each["file"].endswith("templates.cpp") for each in found["lines"])
    assert {each["name"] for each in found["functions"][:2]} == {"memcmp", "index_words"}
    assert found == {**summary(), "next": found["next"]}
    sear("export", "-o", "same.pb.gz")
    assert summary("same.pb.gz")["lines"][0]["percent"] == line["percent"]


def test_a_changed_source_gives_no_text():
    Path("loop.c").write_text((PROGRAMS / "loop.c").read_text())
    record("-g", compile_program(Path("loop.c").resolve()), 10**7)
    os.utime("loop.c", (2**32, 2**32))
    assert summary()["lines"][0]["text"] is None and "has changed since" in " ".join(
        screen().split()
    )


@pytest.mark.parametrize("script", ["sleep 0.3; {} 10000000", "{} 10000000; sleep 0.3"])
def test_run_sees_a_sleep_beyond_its_samples(loop, script):
    found = run_json("-F", 200, "sh", "-c", script.format(loop))
    assert found["elapsed_seconds"] - found["cpu_seconds"] > 0.2


def test_python_has_its_own_lines():
    Path("work.py").write_text("import json\nfor _ in range(300):\n    json.dumps([1.5] * 3000)\n")
    line = run_json(sys.executable, "work.py")["lines"][0]
    assert (line["line"], line["text"]) == (3, "json.dumps([1.5] * 3000)")


def test_run_is_record_with_stacks(loop):
    need_sampling()
    done = sear("run", "-o", "x.data", "sh", "-c", f"{loop} 10000000; exit 3", status=3)
    assert "via main" in done.out and "-i x.data" in done.out and not Path("perf.data").exists()
    assert run_json("--timestamp-filename", loop, 10**7)["trust"]["has_stacks"]
    assert "must name a file" in sear("run", "-o", "-", "true", status=129).err
    assert "what to profile" in sear("run", status=129).err
    assert not sear("run", "./missing", status=127).out


def test_ctrl_c_gives_the_summary(loop, background):
    need_sampling()
    runner = background(SEAR, "run", "-e", "cpu-clock", loop, 10**12, stdout=subprocess.PIPE)
    wait_until(lambda: " hot" in run(SEAR, "script", "-F", "ip,sym", status=None).out)
    runner.send_signal(signal.SIGINT)
    assert b"Costliest functions" in runner.communicate()[0]


@pytest.mark.parametrize("name", ["x" * 90, "it's " * 20])
def test_a_long_command_goes_on_in_the_next_line(name):
    Stacks(program_with(["main"])).add("main", 500).write(name)
    text = screen(name, columns=40)
    said = run("sh", "-c", 'sear() { printf "%s\\n" "$@"; }\n' + text.split("Next\n")[1]).out
    assert said.splitlines() == ["annotate", "-i", name, "main", "report", "-i", name]
    assert max(map(width, text.splitlines())) <= 40
