"""Python's frames, as BPF reads them."""
import collections
import json
import os
import re
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from runtimes import program_of
from support import PROGRAMS, compile_program, perf, record, rows, run, sear, shares, stacks
from support import SEAR, wait_until, while_working
from test_deep_stacks import need_bpf

pytestmark = pytest.mark.costly_cases
PYTHON = "/usr/bin/python3"
WORKLOAD = PROGRAMS / "python" / "paths.py"
VERSIONS = ["system", *(f"python3.{minor}" for minor in "10 12 13 14 14t 15".split())]
REPEAT = "<module> main repeat "
# From the outermost function. Before 3.11, a name lacks its class.
PATHS = {
    "sum_to": REPEAT + "arrange weigh sum_to",
    "squeeze": REPEAT + "squeeze",
    "produce": REPEAT + "consume relay produce",
    "(Größe.)?__init__": REPEAT + "测量 (Größe.)?__init__",
    "left_in": REPEAT + "replace_code left_on left_in",
    "rite_in": REPEAT + "replace_code rite_on rite_in",
    "recover": REPEAT + "interrupt pass_on catch recover",
    "in_child": REPEAT + "in_child",
    "in_thread": r"\S*_bootstrap \S*_bootstrap_inner \S*run repeat in_thread",
    "crunch": r"<module> main run( \S*run\S*)+ serve crunch",
}
DEEP = REPEAT + r"\S*<lambda>( recur){301}( \S*<listcomp>)?"
Frame = collections.namedtuple("Frame", "name binary line")


@pytest.fixture(autouse=True)
def with_bpf():
    need_bpf()


def samples(*words):
    """Each sample's frames, from the outermost."""
    text = sear("script", "--no-inline", "-F", "ip,sym,dso,srcline", *words).out
    pattern = r"^\t *\w+ (.*) \((.*)\)$(?:\n  .*?(\d*)$)?"
    found = (re.findall(pattern, sample, re.M) for sample in text.split("\n\n"))
    return [[Frame(*frame) for frame in reversed(frames)] for frames in found if frames]


def of_python(frames):
    return [frame for frame in frames if re.fullmatch(r".*\.py|<.*>", frame.binary)]


def path(frames):
    return " ".join(frame.name for frame in frames)


def lines_of(function):
    """The numbers of the lines of one of the workload's functions."""
    text = WORKLOAD.read_text()
    found = re.search(rf"^(async )?def {function}\(.*\n( .*\n)+", text, re.M)
    first = text[: found.start()].count("\n") + 1
    return range(first, first + found[0].count("\n"))


def assert_paths(found):
    whole = [frames for frames in found if frames[0].name != "[cut]"]
    assert len(whole) >= 0.99 * len(found)
    own = [of_python(frames) for frames in whole]
    own = [
        frames
        for frames in own
        if frames and frames[-1].binary[-8:] in ("paths.py", "<left>", "<rite>")
    ]
    for leaf, pattern in PATHS.items():
        paths = collections.Counter(path(each) for each in own if re.fullmatch(leaf, each[-1].name))
        assert paths and all(re.fullmatch(pattern, each) for each in paths), (leaf, paths)
    assert any(re.fullmatch(DEEP, path(frames)) for frames in own)
    for frame in {frame for frames in own for frame in frames}:
        if frame.name in ("weigh", "sum_to", "arrange", "produce", "crunch", "repeat"):
            assert int(frame.line) in (0, *lines_of(frame.name)), frame
        assert frame.name[:4] not in ("left", "rite") or frame.binary == f"<{frame.name[:4]}>"


@pytest.mark.parametrize("version", VERSIONS)
def test_each_leaf_has_its_own_path(version):
    record("-g", "-F", 2000, program_of(version, "python3"), WORKLOAD, 0.04)
    found = samples()
    assert_paths(found)
    sorting = [frames for frames in found if frames[-1].name == "sum_to"]
    assert all(
        re.search(r" arrange sorted (list.sort )?weigh sum_to$", path(each)) for each in sorting
    )
    assert {frames[-2].line for frames in sorting} == {str(lines_of("weigh")[1])}
    assert any(re.search(r" squeeze zlib.compress\S* deflate\b", path(each)) for each in found)
    assert not any("EvalFrame" in path(each) for each in sorting)


@pytest.fixture
def recorded():
    shutil.copy(WORKLOAD, "paths.py")
    record("-g", "-F", 2000, PYTHON, "paths.py", 0.02)


def test_the_interpreter_is_shown_on_request(recorded):
    assert "paths.py [.] sum_to" in shares("-s", "dso,sym")
    shown = shares("-s", "sym", "--show-interpreter")
    assert max(shown, key=shown.get) == "[.] _PyEval_EvalFrameDefault" and "[.] sum_to" not in shown
    both = {" ".join(stack) for stack in stacks("--show-interpreter")}
    assert any(re.match(r"_PyEval_EvalFrameDefault sum_to weigh .* Py_BytesMain ", s) for s in both)
    assert "_PyEval_EvalFrameDefault" in perf("script", "-F", "ip,sym").out
    assert perf("report", "--stdio").out.count("Samples:") == 2


@pytest.mark.slow
def test_source_and_exports(recorded):
    number = lines_of("sum_to")[3]
    listed = rf" [1-9]\d*\.\d\d : {number}  +total, count = total \+ count, count - 1\n"
    assert re.search(listed, sear("annotate", "--stdio", "sum_to").out)
    for name in "folded", "svg", "firefox", "html", "pprof":
        sear("export", "--format", name, "-o", name)
    assert ";arrange;sorted;list.sort;weigh;sum_to " in Path("folded").read_text()
    assert "测量" in json.dumps(json.loads(Path("firefox").read_text()), ensure_ascii=False)
    assert "sum_to" in Path("svg").read_text()
    for keys in "dso,sym", "srcline":
        assert shares("-s", keys, "-d", "paths.py", "-i", "pprof") == shares(
            "-s", keys, "-d", "paths.py"
        )
    assert re.search(listed, sear("annotate", "--stdio", "-i", "pprof", "sum_to").out)
    assert re.search(r"0\.00% +paths.py +\[\.\] sum_to", sear("diff", "perf.data", "perf.data").out)
    assert "left out" not in sear("archive").err
    Path("paths.py").unlink()
    done = sear("annotate", "--stdio", "sum_to")
    assert f"paths.py:{number}" in done.out and "cannot read the source" in done.err


def test_each_switched_file_has_its_names():
    record("-g", "-F", 2000, "--switch-output=100k", PYTHON, WORKLOAD, 0.05)
    files = list(Path().glob("perf.data.*"))
    assert len(files) > 1
    for file in files:
        assert not re.search(r"^\t5\w{15} \[unknown\]", sear("script", "-i", file).out, re.M)


def test_native_frames_alone():
    record("-g", "--no-language-frames", PYTHON, WORKLOAD, 0.01)
    assert not any(map(of_python, samples()))


REPLACED = r"""
def run(gap):
    names = {}
    text = "def f(b):" + "\n" * gap + " for _ in range(20000): pass\n" + " a = b + 1\n" * 200
    exec(compile(text, "<text>", "exec"), names)
    names["f"](1)
    names.clear()
def near(): run(4)
def far(): run(9)
for _ in range(60): near(), far()
"""


def test_code_that_differs_only_in_its_first_lines():
    record("-g", "-F", 2000, PYTHON, "-c", REPLACED)
    found = {(each[-3].name, int(each[-1].line or 0)) for each in samples() if each[-1].name == "f"}
    assert {("near", 5), ("far", 10)} <= found and ("far", 5) not in found


def test_a_greenlet_is_whole():
    code = """import greenlet
def hot():
    for _ in range(3000000): pass
greenlet.greenlet(lambda: hot()).switch()"""
    if run(PYTHON, "-c", "import greenlet", status=None).returncode:
        pytest.skip("python3-greenlet is not installed")
    record("-g", PYTHON, "-c", code)
    paths = {path(frames) for frames in samples() if frames[-1].name == "hot"}
    assert paths and all(re.fullmatch(r"_start .* <lambda> hot", each) for each in paths), paths


def test_the_source_of_a_path_that_is_not_utf8_and_of_another_file():
    source = Path(os.fsdecode(b"caf\xe9.py"))
    source.write_text("@(lambda f: f)\ndef hot():\n  for _ in range(3000000): pass\nhot()\n")
    record("-g", PYTHON, source)
    words = [SEAR, "annotate", "--stdio", "hot"]
    done = subprocess.run(words, capture_output=True, check=True)
    assert b"range(3000000)" in done.stdout and b"may not be the file" not in done.stderr
    source.write_text("other = 1\n" * 9)
    os.utime(source, (0, 0))
    assert b"has no hot at line 1" in subprocess.run(words, capture_output=True).stderr


def test_overwrite_keeps_only_the_names_and_notes_of_its_samples():
    code = f"""import runpy, time
runpy.run_path("{PROGRAMS / "python" / "damage.py"}")
def late(depth):
    if depth: return late(depth - 1)
    end = time.thread_time() + {os.cpu_count() * resource.getpagesize() / 40000}
    while time.thread_time() < end:
        for _ in range(9000): pass
late(800)"""
    # Those last samples fill what is kept ten times over.
    record("-g", "--overwrite", "-m", 16, PYTHON, "-c", code)
    assert "[.] late" in shares("-s", "sym")
    assert b"victim" not in Path("perf.data").read_bytes()
    assert "Python frames" not in sear("report").err


SERVER = """
import sys, threading, time
def hot():
    while True: sum(step for step in range(9))
def wait_here(): time.sleep(100)
threading.Thread(target=wait_here).start()
print(flush=True)
hot()
"""


@pytest.fixture
def server(background):
    process = background(PYTHON, "-c", SERVER, stdout=subprocess.PIPE)
    with process.stdout:
        process.stdout.readline()
    return process.pid


def test_attaching_to_running_and_sleeping_threads(server):
    record("--wall", "-p", server, *while_working(server, 0.2))
    paths = {path(frames) for frames in samples()}
    assert any(re.search(r"<module> hot sum hot.<locals>.<genexpr>$", each) for each in paths)
    assert any(re.search(r"Thread.run wait_here time.sleep ", each) for each in paths)


def test_top(server, background):
    with open("out", "w") as out:
        words = ["top", "--stdio", "-g", "-e", "cpu-clock", "-d", 0.1, "-p", server]
        background(SEAR, *words, stdout=out)
    wait_until(lambda: any("[.] hot" in row for row in rows(Path("out").read_text())))


def test_the_notes_of_top_go_with_their_samples(background):
    code = f"""import runpy, sys
sys.stdin.read()
runpy.run_path("{PROGRAMS / "python" / "damage.py"}")
def late():
    while True: pass
late()"""
    process = background(PYTHON, "-c", code, stdin=subprocess.PIPE)
    out = Path("out")
    with out.open("w") as file:
        words = ["top", "--stdio", "-z", "-g", "-e", "cpu-clock", "-d", 0.1, "-p", process.pid]
        top = background(SEAR, *words, stdout=file, stderr=file)
    wait_until(lambda: "PerfTop" in out.read_text())
    process.stdin.close()
    wait_until(lambda: sum("[.] late" in each for each in out.read_text().split("PerfTop")) > 1)
    top.send_signal(signal.SIGINT)
    assert top.wait() == 0 and "could not be read" not in out.read_text().split("PerfTop")[-1]


def test_in_a_container():
    if run("unshare", "-pmf", "--mount-proc", "true", status=None).returncode:
        pytest.skip("pid namespaces are not allowed here")
    record("-g", "-F", 2000, "unshare", "-pmf", "--mount-proc", PYTHON, WORKLOAD, 0.03)
    assert_paths(samples("-c", "python3"))


def test_embedded_through_libpython():
    record("-g", compile_program("embeds_python.c", "-l:libpython3.11.so.1.0"))
    paths = {path(frames) for frames in samples() if frames[-1].name == "hot"}
    pattern = r"_start .* main run_script <module> script .*ffi_call .*hot"
    assert paths and all(re.fullmatch(pattern, each) for each in paths), paths


def test_damaged_frames_give_no_other_function():
    record("-g", PYTHON, PROGRAMS / "python" / "damage.py")
    found = [frames for frames in samples() if any(frame.name == "spin" for frame in frames)]
    assert found
    for frames in found:
        names = path(of_python(frames))
        assert frames[0].name == "[cut]" or re.fullmatch(
            r"<module> (victim|\[unknown\]) spin", names
        )
    assert "lack their Python frames, which could not be read" in sear("report").err


def test_a_stack_of_too_many_frames_is_cut():
    code = """import sys
sys.setrecursionlimit(9999)
def down(depth): return down(depth - 1) if depth else sum(range(5000000))
down(5000)"""
    record("-g", "-F", 500, PYTHON, "-c", code)
    found = [frames for frames in samples() if "down sum" in path(frames)]
    assert found and all(re.match(r"\[cut\]( down){2000}", path(frames)) for frames in found)


@pytest.mark.parametrize(
    "version, name",
    [
        (0x031000F0, "Python 3.16"),
        (0x030F00A1, "a preview of Python 3.15"),
        (0x030D00F0, "Python 3.13"),
    ],
)
def test_an_unknown_version_is_named(version, name):
    Path("python.c").write_text(
        f'#include "spin.h"\nconst unsigned long Py_Version = {version};\n'
        "char _PyRuntime[4096] = { 1 }, PyCode_Type[512];\n"
        "KEEP void _PyEval_EvalFrameDefault(void) { SPIN_BRIEFLY() }\n"
        "int main(void) { _PyEval_EvalFrameDefault(); NOT_TAIL(); }\n"
    )
    done = record("-g", compile_program(Path("python.c").resolve(), "-rdynamic"))
    for notes in done.err, sear("report").err:
        assert re.search(rf"of the samples have only native frames\. \S+/python is {name},", notes)
    assert "[.] _PyEval_EvalFrameDefault" in shares("-s", "sym")
