"""Java's frames, from a JVM that is given no flags for them."""
import collections
import os
import re
import signal
import subprocess
import tempfile
from pathlib import Path

import host
import pytest
from runtimes import program_of
from support import NOBODY, PROGRAMS, SEAR, compile_program, need_sampling, record, run, sear

pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="this needs x86-64")

Frame = collections.namedtuple("Frame", "name file line")
EVERY_JAVA = pytest.mark.parametrize("runtime", ["system", "java21", "java25"])
OLD_AND_NEW = pytest.mark.parametrize("runtime", ["system", "java25"])
# The JVM outlives the recording, so no sample is lost to its end, however late sear reads it.
UNTIL_READY = ["sh", "-c", '{ "$@" 2>&1 & } | grep -qx ready', "sh"]


@pytest.fixture(scope="module")
def classes():
    """A folder that any user may read."""
    javac = program_of("system", "javac")
    programs = "Busy", "Calls", "Churn", "Deep", "Loops", "Native"
    sources = [PROGRAMS / f"{name}.java" for name in programs]
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        quick = ["-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC"]
        run(javac, *quick, "--release", 17, "-encoding", "UTF-8", "-d", folder, *sources)
        compile_program("java_native.c", "-shared", "-fPIC", output=f"{folder}/libnative.so")
        yield folder


@pytest.fixture
def java(runtime, classes):
    """G1 is the default on all but the smallest machines."""
    quiet = ["-XX:-UsePerfData", "-XX:+UseG1GC", "-Xmx32m", "-XX:CompileCommand=quiet"]
    return [program_of(runtime, "java"), *quiet, "-cp", classes]


def record_until_ready(*command, sear_command=(SEAR,)):
    """Gives what sear has said."""
    need_sampling()
    words = [*sear_command, "record", "-o", "perf.data", "-e", "cpu-clock", "-g", "-F", 5000]
    words = [str(word) for word in words + UNTIL_READY + list(command)]
    with open("said", "w+") as said:
        process = subprocess.Popen(
            words, stdin=subprocess.DEVNULL, stderr=said, start_new_session=True
        )
        try:
            assert process.wait(120) == 0, Path("said").read_text()
        finally:
            os.killpg(process.pid, signal.SIGKILL)
    return Path("said").read_text()


def samples(*words):
    """The thread's name and the frames of each sample, without the kernel's."""
    text = sear("script", "-f", "-F", "comm,ip,sym,srcline", *words).out
    for sample in text.strip().split("\n\n"):
        found = re.findall(r"^\t *(\w+) (.*)(?:\n  (.*?)(?::(\d+))?$)?", sample, re.M)
        frames = [Frame(name, file, int(line or 0)) for _, name, file, line in found]
        kernel = sum(bool(re.fullmatch(r"ffff(?!fffffffff000).{12}", each[0])) for each in found)
        yield sample.partition("\n")[0].strip(), frames[kernel:]


def names(frames):
    return " ".join(frame.name for frame in frames)


def assert_all_right(stacks, pattern, least=20):
    """99% match, and the others are marked as cut."""
    others = [stack for stack in stacks if not re.fullmatch(pattern, stack)]
    assert len(stacks) >= least
    assert all(stack.endswith("[cut]") for stack in others), others
    assert len(others) <= 3 + len(stacks) / 100, others


def check_calls():
    """Each frame's line has the call of the next. Gives the stacks."""
    source = [""] + (PROGRAMS / "Calls.java").read_text("utf-8").splitlines()
    stacks = [frames for _, frames in samples() if re.search(r"Calls\.(?!main|<)", names(frames))]
    for frames in stacks:
        own = [frame for frame in frames if frame.file == "Calls.java"]
        for callee, caller in zip(own, own[1:]):
            method = callee.name.rpartition(".")[2].replace("lambda$main$0", "applyAsLong")
            assert f"{method}(" in source[caller.line], frames
    assert_all_right(list(map(names, stacks)), r".*Calls\.round Calls\.main .*JavaMain .*", 50)
    return stacks


def only(*patterns):
    return [f"-XX:CompileCommand=compileonly,{pattern}" for pattern in patterns]


@EVERY_JAVA
def test_interpreted_and_compiled_frames_call_each_other(java):
    interpreted = [f"-XX:CompileCommand=exclude,Calls::{name}" for name in ("many", "guard")]
    compiled = only("Calls*::*") + interpreted
    record_until_ready(*java, "-Xbatch", *compiled, "Calls", 400, "stay")
    assert any(names(frames).startswith("Calls.many Calls.größe ") for frames in check_calls())


@OLD_AND_NEW
@pytest.mark.parametrize("compiler", ["-XX:TieredStopAtLevel=1", "-XX:-TieredCompilation"])
def test_inlined_methods_and_stubs(java, compiler):
    said = record_until_ready(*java, "-Xbatch", compiler, *only("Calls*::*"), "Calls", 1000, "stay")
    leaves = {frames[0].name for frames in check_calls()}
    assert "vtable chunks" in leaves and any("arraycopy" in leaf for leaf in leaves)
    assert "-XX:+DebugNonSafepoints" in said


@pytest.mark.parametrize("runtime", ["system"])
def test_with_all_code_described_the_innermost_lines_are_known(java):
    flags = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints", *only("Calls*::*")]
    said = record_until_ready(*java, "-Xbatch", *flags, "Calls", 1000, "stay")
    lines = [frames[0].line for frames in check_calls() if frames[0].file == "Calls.java"]
    assert lines.count(0) < len(lines) / 4 and "DebugNonSafepoints" not in said


@OLD_AND_NEW
def test_a_loop_without_a_safepoint_does_not_count_as_its_caller(java):
    flags = ["-XX:-UseG1GC", "-XX:+UseSerialGC", "-XX:-TieredCompilation", "-Xbatch"]
    flags += ["-XX:CompileThreshold=100", "-XX:CompileCommand=dontinline,Loops::alone"]
    said = record_until_ready(*java, *flags, *only("Loops::*"), "Loops", 3000)
    leaves = collections.Counter(frames[0].name for _, frames in samples() if frames)
    unknown = leaves["[loop in or under Loops.outer]"]
    assert unknown >= 20 and leaves["Loops.outer"] < unknown / 2
    assert leaves["Loops.alone"] >= 20 and not leaves["[loop in or under Loops.alone]"]
    assert "a loop that may belong to an inlined Java method" in said


@pytest.mark.parametrize("runtime", ["system"])
def test_a_deep_stack_is_whole(java):
    if host.bpf_refusal():
        pytest.skip(f"this needs BPF, and {host.bpf_refusal()}")
    record_until_ready(*java, "-XX:TieredStopAtLevel=1", "-Xbatch", "Deep")
    stacks = [names(frames) for _, frames in samples() if "Deep.hot" in names(frames)]
    assert_all_right(stacks, r".*Deep\.hot (Deep\.down ){2501}Deep\.main .*JavaMain .*", 5)


def attach(busy, *options, sear_command=(SEAR,)):
    need_sampling()
    ticks = f"cut -d' ' -f14 /proc/{busy.pid}/stat"
    for_a_while = f"end=$(($({ticks}) + 15)); while [ $({ticks}) -lt $end ]; do sleep 0.05; done"
    words = [
        "record",
        "-o",
        "perf.data",
        "-g",
        "-F",
        1000,
        *options,
        "-p",
        busy.pid,
        "sh",
        "-c",
        for_a_while,
    ]
    return run(*sear_command, *words).err


def start_busy(background, *java):
    busy = background(*java, "-Xbatch", *only("Busy*::*"), "Busy", stdout=subprocess.PIPE)
    assert busy.stdout.readline() == b"ready\n"
    return busy


def check_busy():
    main = [frames for name, frames in samples() if name == "java" and "Busy" in names(frames)]
    assert_all_right(list(map(names, main)), r".*Busy\.main .*JavaMain .*")
    hot = [tuple(frames[:3]) for frames in main if frames[0].name == "Busy.hot"]
    assert len(hot) > 0.8 * len(main)
    assert collections.Counter(hot).most_common()[0][0] == (
        ("Busy.hot", "Busy.java", 7),
        ("Busy.middle", "Busy.java", 12),
        ("Busy.main", "Busy.java", 31),
    )


def check_sleeper():
    asleep = {names(frames) for name, frames in samples() if name == "sleeper"}
    parked = r"jdk\.internal\.misc\.Unsafe\.park java\.util\.concurrent\.locks\.LockSupport\."
    pattern = rf".* {parked}parkNanos Busy\.doze Busy\$Sleeper\.run JavaCalls::.* \w*clone3?"
    assert asleep and all(re.fullmatch(pattern, stack) for stack in asleep), asleep


@OLD_AND_NEW
def test_attaching(java, background):
    busy = start_busy(background, *java)
    attach(busy, "-e", "cpu-clock")
    busy.send_signal(signal.SIGSTOP)
    check_busy()
    shown = sear("script", "-F", "ip,sym", "--show-interpreter").out
    assert shown.count("\n") > sear("script", "-F", "ip,sym").out.count("\n")
    busy.send_signal(signal.SIGCONT)
    attach(busy, "--wall")
    busy.kill()
    check_sleeper()


@pytest.mark.parametrize("runtime", ["system"])
def test_an_ordinary_user_gets_the_same_frames(java, open_directory, background):
    as_user = [*NOBODY, "./sear"]
    record_until_ready(*java, *only("Calls::g*"), "Calls", 50, "stay", sear_command=as_user)
    check_calls()
    if Path("/proc/sys/kernel/yama/ptrace_scope").exists():
        pytest.skip("Yama may keep a user from reading a process that sear has not started")
    attach(start_busy(background, *NOBODY, *java), "--wall", sear_command=as_user)
    check_sleeper()


@pytest.mark.parametrize("runtime", ["system"])
@pytest.mark.parametrize("cause", ["seccomp filter", "undumpable", "Even root needs"])
def test_a_note_says_why_the_memory_cannot_be_read(java, open_directory, cause):
    if Path("/proc/sys/kernel/yama/ptrace_scope").exists():
        pytest.skip("Yama may keep a user from reading a process that sear has not started")
    if cause == "seccomp filter":
        recorder = [compile_program("without_ptrace.c", "-DREFUSED=SYS_process_vm_readv")]
    else:
        library = compile_program("undumpable.c", "-shared", "-fPIC")
        java = ["env", f"LD_PRELOAD={library}", *java]
        recorder = NOBODY if cause == "undumpable" else ["setpriv", "--bounding-set=-sys_ptrace"]
    # The search for leaks needs ptrace too.
    recorder = ["env", "LSAN_OPTIONS=detect_leaks=0", *recorder, "./sear"]
    said = record_until_ready(*java, "-Xint", "Loops", 50, sear_command=recorder)
    assert re.search(rf"may not read the JVM's memory\. [^.]*{cause}", said), said
    assert not any("Loops" in names(frames) for _, frames in samples())


@OLD_AND_NEW
def test_java_and_c_call_each_other(java, classes):
    record_until_ready(*java, "-Xbatch", *only("Native::*"), "Native", f"{classes}/libnative.so", 0)
    stacks = [names(frames) for _, frames in samples() if names(frames).startswith("hot ")]
    pattern = (
        r"hot Java_Native_inward Native\.inward Native\.back JavaCalls::call_helper (jni_\w+ )+"
        r"Java_Native_outward Native\.outward Native\.main JavaCalls::call_helper .*JavaMain .*"
    )
    assert_all_right(stacks, pattern)


@OLD_AND_NEW
def test_code_and_classes_that_were_replaced_give_no_wrong_name(java, background):
    """sear is stopped for some turns, and then reads a process that has moved on."""
    need_sampling()
    sweeping = ["-XX:+IgnoreUnrecognizedVMOptions", "-XX:SweeperThreshold=0", "-Xbatch"]
    sweeping += ["-XX:TieredStopAtLevel=1", *only("Churn$*::work")]
    words = ["record", "-o", "perf.data", "-e", "cpu-clock", "-g", "-F", 2000, *java, *sweeping]
    recorder = background(SEAR, *words, "Churn", 40, stdout=subprocess.PIPE)
    for turn in map(int, recorder.stdout):
        if turn in (10, 15, 20, 28):
            recorder.send_signal(signal.SIGSTOP if turn % 10 == 0 else signal.SIGCONT)
    assert recorder.wait() == 0
    turns = [(thread, names(frames)) for thread, frames in samples() if thread in ("Left", "Rite")]
    assert len(turns) > 50
    for thread, stack in turns:
        assert set(re.findall(r"Churn\$(\w+)", stack)) <= {thread}
        if "work" in stack:
            assert re.search(r"work Churn\S+run java\.lang\.Thread\.run|\[cut\]$", stack)


@OLD_AND_NEW
def test_damaged_structures_cut_the_stack(java, classes):
    compiled = ["-Xcomp", "-XX:TieredStopAtLevel=1", "-XX:-SegmentedCodeCache", "-Xshare:off"]
    compiled += only("Native::doom")
    said = record_until_ready(*java, *compiled, "Native", f"{classes}/libnative.so", "damage")
    right = ["Native.damage", "Native.doom", "Native.main"]
    outcomes = collections.defaultdict(set)
    for damage, frames in samples():
        if damage.startswith("!") and names(frames).startswith("hot "):
            found = [frame.name for frame in frames if frame.file.endswith(".java")]
            assert found == right[: len(found)], damage
            assert found == right or frames[-1].name == "[cut]", damage
            outcomes[damage].add(found == right)
    assert outcomes["!nothing"] == {True}
    for damage in ("!segments", "!size", "!scopes", "!body", "!name", "!class", "!layout"):
        assert outcomes[damage] == {False}, damage
    assert "the JVM's structures were not as sear expects" in said


def test_an_unknown_version_is_named_and_not_read():
    tables = (
        "Structs Types TypeEntryArrayStride TypeEntryTypeNameOffset TypeEntrySizeOffset".split()
    )
    tables += [f"StructEntry{each}Offset" for each in ("TypeName", "FieldName", "IsStatic")]
    tables += ["StructEntryArrayStride", "StructEntryOffsetOffset", "StructEntryAddressOffset"]
    Path("jvm.c").write_text(
        "".join(f"long gHotSpotVM{name};" for name in tables)
        + 'const char about[] = "OpenJDK for linux-amd64 JRE (99.0.1+2)";'
        + '\n#include "spin.h"\nint main(void) { SPIN(0.5) }'
    )
    program = compile_program(Path("jvm.c").resolve(), "-rdynamic")
    said = record("-g", program).err
    assert re.search(r"have only native frames\. \S+/jvm is Java 99, and sear reads", said)
