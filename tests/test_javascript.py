"""JavaScript's frames in Node."""
import collections
import json
import platform
import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest
from runtimes import program_of
from support import NOBODY, PROGRAMS, compile_program, perf, record, run, sear, shares
from support import wait_for_work, while_working
from test_deep_stacks import need_bpf

pytestmark = pytest.mark.costly_cases
FOLDER = PROGRAMS / "javascript"
VERSIONS = ["system", "node26"]
REPEAT = r"\(top level\) main repeat "
# From the outermost function of the workload.
PATHS = {
    "weigh": REPEAT + "arrange weigh",
    "sumTo": rf"({REPEAT}arrange weigh|\(top level\) inThread) sumTo",
    "Größe": REPEAT + "测量𝑥 Größe",
    "produce": REPEAT + "consume produce",
    "Größe.grow": REPEAT + r"测量𝑥 Größe\.grow",
    "leftIn": REPEAT + "replaceCode leftOn leftIn",
    "riteIn": REPEAT + "replaceCode riteOn riteIn",
    "shelf.box.unnamed": rf"({REPEAT}deep( recur){{301}}|crunch repeat \(anonymous:\d+\)) \S+",
}
Frame = collections.namedtuple("Frame", "name file line")


@pytest.fixture(autouse=True)
def on_x86(monkeypatch):
    monkeypatch.delenv("NODE_EXTRA_CA_CERTS", raising=False)
    if platform.machine() != "x86_64":
        pytest.skip("V8's frames are read only on x86-64")


def samples(*words):
    """Each sample's frames, from the outermost. A native one has no line."""
    text = sear("script", "-f", "--no-inline", "-F", "ip,sym,dso", *words).out
    found = (re.findall(r"^\t *(\w+) (.*) \((.*)\)$", each, re.M) for each in text.split("\n\n"))
    return [
        [
            Frame(name, file, int(ip[-5:], 16) if re.fullmatch(r"5\w{15}", ip) else None)
            for ip, name, file in reversed(frames)
        ]
        for frames in found
        if frames
    ]


def path(frames):
    return " ".join(frame.name for frame in frames)


def of_workload(frames):
    return [frame for frame in frames if re.fullmatch(r".*/paths\.js|left|rite", frame.file)]


def lines_of(function):
    text = (FOLDER / "paths.js").read_text()
    found = re.search(rf"^(async )?function\*? {function}\(.*\n( .*\n)+}}", text, re.M)
    first = text[: found.start()].count("\n") + 1
    return range(first, first + found[0].count("\n") + 1)


def is_whole(frames):
    generated = any(re.search(r"/perf-\d+\.map|\[JIT\]", frame.file) for frame in frames)
    nameless = any(frame.name == "Builtins_InterpreterEntryTrampoline" for frame in frames[:-1])
    return frames[0].name != "[cut]" and not generated and not nameless


def assert_paths(found):
    """The first samples may come before the probe is set, and those have no frame of a script.
    Of some hundreds of samples, a few fall in the deoptimizer, and are cut."""
    found = [frames for frames in found if any(frame.line is not None for frame in frames)]
    own = [of_workload(frames) for frames in found if is_whole(frames)]
    assert len(own) >= 0.95 * len(found)
    for leaf, pattern in PATHS.items():
        paths = collections.Counter(path(each) for each in own if each and each[-1].name == leaf)
        assert paths or leaf == "weigh", leaf
        assert all(re.fullmatch(pattern, each) for each in paths), (leaf, paths)
    for frame in {frame for frames in own for frame in frames}:
        if frame.name in ("sumTo", "weigh", "arrange", "produce", "recur", "repeat", "crunch"):
            assert frame.line in (0, *lines_of(frame.name)), frame
        if frame.name[:4] in ("left", "rite"):
            assert frame.file == frame.name[:4], frame
            assert frame.line in (0, 101 if frame.name.endswith("In") else 102), frame


@pytest.mark.parametrize("version", VERSIONS)
def test_each_leaf_has_its_own_path(version):
    need_bpf()
    words = ["--expose-gc", "--compact-on-every-full-gc", FOLDER / "paths.js", 0.06]
    record("-g", "-F", 1000, program_of(version, "node"), *words)
    found = samples()
    assert_paths(found)
    paths = {path(frames) for frames in found}
    for wanted in (
        r"^_start .* node::Start .* arrange Builtins_ArrayPrototypeSort .*weigh sumTo$",
        r" node::worker::Worker::Run .* inThread sumTo$",
        r" Builtins_RunMicrotasks .*crunch repeat ",
        r" shelf.box.unnamed pbkdf2Sync Builtins_\w+ .*node::crypto::",
        r" match Builtins_RegExp\w+ .*\(regular expression\)$",
        r" replaceCode .*::MarkCompactCollector::",
    ):
        assert any(re.search(wanted, each) for each in paths), wanted
    assert not any(re.search(r"Builtins_\w+ recur", each) for each in paths)


@pytest.mark.parametrize("version", VERSIONS)
def test_each_tier_has_the_stack_that_v8_gives(version):
    need_bpf()
    words = ["--allow-natives-syntax", FOLDER / "tiers.js", "maglev" if version != "system" else ""]
    told = json.loads(record("-g", program_of(version, "node"), *words).out)
    assert told["statuses"]["in_turbofan"] == [False, True]
    assert told["statuses"].get("in_maglev", [True, False]) == [True, False]
    found = collections.defaultdict(set)
    for frames in samples():
        scripts = [frame for frame in reversed(frames) if frame.line is not None]
        names = [frame.name for frame in scripts]
        if "pbkdf2Sync" in names:
            probe, *callers = scripts[names.index("pbkdf2Sync") + 2 :]
            found[probe.name].add(tuple((frame.file, frame.line) for frame in callers))
    assert found == {name: {tuple(map(tuple, each))} for name, each in told["stacks"].items()}


def test_without_privilege(open_directory):
    shutil.copy(FOLDER / "paths.js", ".")
    node = program_of("system", "node")
    words = [
        "record",
        "-o",
        "perf.data",
        "-g",
        "-F",
        1000,
        "-e",
        "cpu-clock",
        node,
        "--expose-gc",
        "paths.js",
        0.08,
    ]
    run(*NOBODY, "./sear", *words)
    assert_paths(samples())


SERVER = """import { Worker } from "worker_threads";
function hot() {
  for (let seed = 0; ; ) seed = (Math.imul(seed, 31) + 7) | 0;
}
const code = `function waitHere() {
  process._rawDebug();
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
}
waitHere();`;
new Worker(code, { eval: true });
hot();
"""


@pytest.mark.parametrize("version", VERSIONS)
def test_attaching_to_running_and_sleeping_threads(version, background):
    need_bpf()
    script = Path("my server é.mjs").resolve()
    script.write_text(SERVER + "//" + "long" * 300000)
    process = background(program_of(version, "node"), script, stderr=subprocess.PIPE)
    with process.stderr:
        process.stderr.readline()
    record("--wall", "-p", process.pid, *while_working(process.pid, 0.1))
    process.kill()
    found = samples()
    assert any(re.search(r" waitHere .*Builtin_AtomicsWait ", path(frames)) for frames in found)
    assert "\n  [worker eval]:3\n" in sear("script", "-F", "ip,sym,srcline").out
    hot = {tuple(frames[-2:]) for frames in found if frames[-1].name == "hot"}
    assert {caller for caller, _ in hot} == {Frame("(top level)", str(script), 11)}
    assert {frame.line for _, frame in hot} - {0} == {3}
    listed = r" [1-9]\d*\.\d\d : +3 +for \(let seed"
    assert re.search(listed, sear("annotate", "--stdio", "hot").out)
    assert "[.] hot" not in shares("-s", "sym", "--show-interpreter")
    assert "Builtins_JSEntry" in perf("script", "-F", "ip,sym").out


VICTIMS = 14
DAMAGE = """
function spin() { require("fs").writeSync(1, "ready\\n"); for (;;); }
%s
const rope = "a long first half, ".repeat(2) + process.argv[0];
gc(), gc();
for (const each of [%s]) %%DebugPrint(each);
%%DebugPrint(rope);
victim0();
"""


def test_damaged_functions_get_no_other_name(background):
    need_bpf()
    names = [f"victim{number}" for number in range(VICTIMS)]
    calls = (f"function {a}() {{ {b}(); }}" for a, b in zip(names, [*names[1:], "spin"]))
    Path("damage.js").write_text(DAMAGE % ("\n".join(calls), ", ".join(names)))
    flags = ["--allow-natives-syntax", "--expose-gc", "--jitless", "--single-threaded"]
    words = ["stdbuf", "-o0", program_of("system", "node"), *flags, "damage.js"]
    process = background(*words, stdout=subprocess.PIPE)
    with process.stdout:
        text = b"".join(iter(process.stdout.readline, b"ready\n")).decode(errors="replace")
    shared = [int(each, 16) for each in re.findall(r"- shared_info: (\w+)", text)]
    rope = int(re.search(r"DebugPrint: (\w+): \[String\]", text)[1], 16)
    wait_for_work(process.pid, 0.01)
    # Each of the first words of a function's description leads nowhere, or to a string that holds
    # itself. The first and the last function stay as they are.
    with open(f"/proc/{process.pid}/mem", "wb", buffering=0) as memory:
        memory.seek(rope - 1 + 16)
        memory.write(struct.pack("QQ", rope, rope))
        for number, address in enumerate(shared[1:-1]):
            memory.seek(address - 1 + number // 2 * 8)
            memory.write(struct.pack("Q", rope if number % 2 else 0x1001))
    done = record("-g", "-p", process.pid, *while_working(process.pid, 0.1))
    assert "have a JavaScript frame without a name" in done.err
    found = [frames[-VICTIMS - 1 :] for frames in samples() if frames[-1].name == "spin"]
    assert found
    for frames in found:
        assert frames[0].name == names[0] and frames[-2].name == names[-1]
        assert all(frame.name == name or frame.line is None for frame, name in zip(frames, names))


def test_a_stack_of_too_many_frames_is_cut():
    need_bpf()
    Path("deep.js").write_text(
        """function down(depth) {
            return depth ? down(depth - 1) + 1 : crypto.pbkdf2Sync("", "", 1e5, 8, "sha1").length;
        }
        const crypto = require("crypto");
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 500);
        down(2200);"""
    )
    record("-g", "-F", 500, program_of("system", "node"), "deep.js")
    found = [path(frames) for frames in samples() if "pbkdf2Sync" in path(frames)]
    assert found and all(re.match(r"\[cut\]( down){1500,} pbkdf2Sync", each) for each in found)


def test_the_notes_on_a_stripped_node_name_the_cause(monkeypatch):
    monkeypatch.setenv("PERF_BUILDID_DIR", "/dev/null")
    node = program_of("system", "node")
    if "v8dbg_" not in run("nm", "-D", node).out:
        pytest.skip("this node has V8 in a library")
    run("strip", "-R", ".note.gnu.build-id", "-o", "node", node)
    done = record("-g", "-F", 1000, "./node", "-e", "for (let i = 0; i < 2e8; i++);")
    assert "have only native frames. node is stripped" in done.err
    for said in (done.err, sear("report").err):
        assert re.search(r"% end in \S+/node\. V8's built-in code .* this file is stripped", said)
        assert "JavaScript whose frames -g could not read" in said
        assert "-fasynchronous" not in said and "Record with -g" not in said


@pytest.mark.parametrize(
    "major, minor, note",
    [(99, 1, r"are of V8 99\.1, and sear knows only"), (11, 3, "differs .* in v8dbg_TaggedSize")],
)
def test_an_unknown_version_is_named(major, minor, note):
    Path("node.c").write_text(
        '#include "spin.h"\nint v8dbg_TaggedSize = 4;\n'
        f"int _ZN2v88internal7Version6major_E = {major};\n"
        f"int _ZN2v88internal7Version6minor_E = {minor};\n"
        "int main(void) { SPIN_BRIEFLY() }\n"
    )
    done = record("-g", compile_program(Path("node.c").resolve(), "-rdynamic"))
    assert re.search(rf"have only native frames\. .*{note}.* --perf-basic-prof", done.err)
    assert "[.] main" in shares("-s", "sym")
