"""Stacks through code that has no unwind tables, by rules derived from its instructions."""
import platform
import re
import shutil
import struct
from pathlib import Path

import pytest
from generator import Event, Recording
from support import BUILD, NOBODY, SANITIZED, addresses, compile_program, need, run, sear, stacks
from support import assert_whole
from test_stacks import record_stacks

pytestmark = pytest.mark.costly_cases
START = r"( \S+)* _start"
NO_TABLES = ["-g0", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
ORDINARY = {
    "deep": r"hot( level){600} main" + START,
    "in_handler": r"hot( \S+)+ raiser main" + START,
    "dynamic_frames": r"hot aligned sized untouched main" + START,
    "no_return": r"hot last_call main" + START,
    "through_libc": r"hot( \S+)+ sorter main" + START,
}
x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="it is written for x86-64")


def stacks_of(program, *words, stripped=False):
    """A stripped program gets its names back only after its stacks have been unwound."""
    shutil.copy(program, "with_names")
    if stripped:
        run("strip", program)
    record_stacks("-N", program, *words)
    shutil.copy("with_names", program)
    return stacks("--no-inline")


@x86_only
@pytest.mark.parametrize("stripped", [False, True])
def test_hand_written_assembly(stripped):
    found = stacks_of(compile_program("bare_assembly.c"), stripped=stripped)
    assert_whole(found, "hot caller main" + START)


@pytest.mark.parametrize("stripped", [False, True])
@pytest.mark.parametrize("case", ORDINARY)
def test_c_without_tables(case, stripped):
    found = stacks_of(compile_program(f"{case}.c", *NO_TABLES), stripped=stripped)
    assert_whole(found, ORDINARY[case])


@pytest.mark.parametrize(
    "build", ["gcc -O0", "gcc -Os -no-pie", "gcc -fstack-clash-protection -fno-plt", "clang -w"]
)
def test_ways_to_build_without_tables(build):
    compiler, *flags = build.split()
    program = compile_program("dynamic_frames.c", *NO_TABLES, *flags, compiler=compiler)
    assert_whole(stacks_of(program, stripped=True), ORDINARY["dynamic_frames"])


@pytest.mark.parametrize("flags", [[], ["-fno-pie", "-no-pie"]])
def test_an_interpreter_without_tables(flags):
    found = stacks_of(compile_program("interpreter.c", *NO_TABLES, *flags))
    assert_whole(found, "hot interpret main" + START)


def test_prologues_and_epilogues_without_tables():
    record_stacks("-F", "5000", compile_program("prologues.c", *NO_TABLES))
    start_up = r"(?!.*(tiny|busy))(?!.* main ).*_start\w*"
    assert_whole(stacks("--no-inline"), r"((\S+ )*tiny )?busy main" + START + "|" + start_up, ".*")


MUSL_BUILDS = pytest.mark.parametrize(
    "flags, stripped", [([], False), (["-static"], False), (["-static"], True)]
)


@MUSL_BUILDS
def test_musl(flags, stripped):
    program = compile_program("through_libc.c", "-Wl,--build-id", *flags, compiler="musl-gcc")
    sorting = r"( (wrapper_cmp|sift|trinkle|_*qsort_r|qsort))+" if flags else r"( \S+){2,5}"
    pattern = f"hot{sorting} sorter main \\S+ _start"
    assert_whole(stacks_of(program, stripped=stripped), pattern)


@MUSL_BUILDS
def test_threads_of_musl(flags, stripped):
    program = compile_program("threads.c", "-Wl,--build-id", *flags, compiler="musl-gcc")
    pattern = r"hot (first|second)_thread " + ("start _*clone" if flags else r"\S+ (?!\[cut)\S+")
    assert_whole(stacks_of(program, 0.05, stripped=stripped), pattern)


def test_gmp():
    Path("empty.c").write_text("#include <gmp.h>\nint main(void) {}")
    if run("gcc", "empty.c", "-lgmp", status=None).returncode:
        pytest.skip("libgmp-dev is not installed")
    found = stacks_of(compile_program("factorials.c", "-lgmp", "-Wl,-z,now"))
    assert_whole(
        found, r"(\S+ )*__gmpz_fac_ui factorials main" + START, r"__gmp[nz]_(?!init|clear).*"
    )


@x86_only
@pytest.mark.parametrize("stripped", [False, True])
@pytest.mark.parametrize("shape", ["realigns", "switches", "tail_calls", "probes"])
def test_odd_frames(shape, stripped):
    found = stacks_of(compile_program("odd_assembly.c"), shape, stripped=stripped)
    assert_whole(found, f"{shape} run main" + START, shape)


@x86_only
@pytest.mark.parametrize("stripped", [False, True])
def test_what_follows_a_call_that_never_returns_is_not_followed(stripped):
    found = stacks_of(compile_program("odd_assembly.c"), "ends_in_call", stripped=stripped)
    found = {stack for stack in found if stack[0] == "hot"}
    assert {stack[:5] for stack in found} == {
        ("hot", "spin_and_exit", "ends_in_call", "run", "main")
    }


@x86_only
@pytest.mark.parametrize("shape", ["unknowable", "uncalled"])
def test_code_that_cannot_be_followed_is_cut(shape):
    found = stacks_of(compile_program("odd_assembly.c"), shape)
    assert {stack for stack in found if stack[0] == shape} == {(shape, "[cut]")}


@pytest.mark.parametrize("flags", [[], ["-O0"], NO_TABLES])
def test_a_sleeper_needs_no_frame_pointer(flags, open_directory):
    program = compile_program("sleeps_in_frames.c", "-fno-omit-frame-pointer", *flags)

    def callers(*words):
        run(*NOBODY, "./sear", "record", "-o", "perf.data", "--wall", "-g", program, *words)
        found = [stack for stack in stacks("-f", "--no-inline") if "usleep" in stack]
        return {" ".join(stack[stack.index("usleep") + 1 :]) for stack in found}

    (whole,) = callers()
    assert re.fullmatch("inner outer main" + START, whole)
    # The frame pointer that the callee has saved leads through a frame of unknown size.
    (whole,) = callers("sized")
    assert re.fullmatch("inner sized main" + START, whole)


@x86_only
@pytest.mark.parametrize("size, end", [("64", "caller"), ("n > 9 ? n : 1", "[cut]")])
def test_only_a_frame_of_fixed_size_is_found_from_the_stack_pointer(size, end):
    Path("frames.c").write_text(
        f"void sleeper(int n) {{ volatile char room[{size}]; room[0] = 0;"
        'asm volatile("asleep: nop"); }\n'
        'void caller(void) { sleeper(3); asm volatile("back: nop"); } int main(void) {}\n'
    )
    run("gcc", "-O0", "-static", "frames.c", "-o", "frames")
    at = addresses("frames")
    # Registers 7 and 8 are the stack pointer and the program counter.
    event = Event(fields="IP TID TIME CALLCHAIN REGS_USER STACK_USER", registers=0x180)
    recording = Recording(event)
    recording.mmap(1, 0x400000, 0x100000, Path("frames").resolve())
    stack = struct.pack("<Q", at["back"]) * 32
    recording.sample(at["asleep"], 1, registers=(0x7000, at["asleep"]), stack=stack)
    recording.write()
    (found,) = stacks()
    assert found[1] == end


@pytest.mark.parametrize("flags", ["", "-O0", "-fomit-frame-pointer -mbranch-protection=standard"])
def test_arm64_stripped(flags):
    runner = [] if platform.machine() == "aarch64" else ["qemu-aarch64"]
    need(*runner)
    compiler = "aarch64-linux-gnu-gcc"
    program = compile_program("arm64_sample.c", "-static", *flags.split(), compiler=compiler)
    state = run(*runner, program).stdout
    registers = struct.unpack_from("<33Q", state)
    event = Event(fields="IP TID TIME CALLCHAIN REGS_USER STACK_USER", registers=2**33 - 1)
    recording = Recording(event, arch="aarch64")
    recording.mmap(1, 0x400000, 0x100000, program)
    recording.sample(registers[32], 1, registers=registers, stack=state[33 * 8 :])
    recording.write()
    by_tables = sear("script", "--no-inline", "-F", "ip").out.split()
    run("aarch64-linux-gnu-strip", "-R", ".eh_frame", "-R", ".eh_frame_hdr", program)
    derived = sear("script", "--no-inline", "-F", "ip").out.split()
    assert len(by_tables) == 7 and derived[:7] == by_tables


@pytest.mark.parametrize(
    "compiler, options, least",
    [
        pytest.param("gcc", "", 98, marks=pytest.mark.slow),
        ("gcc", "-e -s 23", 80),
        pytest.param("aarch64-linux-gnu-gcc", "", 98, marks=pytest.mark.slow),
        ("aarch64-linux-gnu-gcc", "-e -s 23", 80),
    ],
)
def test_derived_rules_agree_with_the_tables_of_libc(compiler, options, least):
    need(compiler)
    libc = run(compiler, "-print-file-name=libc.so.6").out.strip()
    if SANITIZED:  # the other build checks every function
        options = options or "-s 7"
    line = run(BUILD / "check_derived", *options.split(), libc, status=None).out
    figures = re.search(r"(\d+) addresses, (\S+)% with a rule; of those (\S+)% wrong", line)
    assert int(figures[1]) > 5000 and float(figures[2]) > least and float(figures[3]) < 0.01, line
