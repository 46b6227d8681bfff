"""Where the stacks of fibers and of musl begin."""
import platform
import re
import struct
from pathlib import Path

import pytest
from generator import Event, Recording
from support import compile_program, need, run, sear, stacks
from test_stacks import assert_stacks, record_stacks

pytestmark = pytest.mark.costly_cases
ARM64_RUNNER = [] if platform.machine() == "aarch64" else ["qemu-aarch64"]


def can_build(compiler, source, *flags):
    need(compiler)
    Path("trial.c").write_text(source + "\nint main(void) {}")
    if run(compiler, "trial.c", "-o", "trial", *flags, status=None).returncode:
        pytest.skip(f"{compiler} cannot build with {source} {' '.join(flags)} here")


def write_sample(program, arch, registers, stack, start=0x400000):
    """A recording of one stack copy. The registers are in the order of the sample."""
    event = Event(
        fields="IP TID TIME CALLCHAIN REGS_USER STACK_USER", registers=2 ** len(registers) - 1
    )
    recording = Recording(event, arch=arch)
    recording.mmap(1, start, 0x1000000, program)
    ip = registers[32 if arch == "aarch64" else 8]
    recording.sample(ip, 1, registers=registers, stack=stack)
    recording.write()


def arm64_stack(program, *words, start=0x400000):
    """The stack of a program that writes its own registers and stack."""
    need(*ARM64_RUNNER)
    state = run(*ARM64_RUNNER, program, *words).stdout
    write_sample(program, "aarch64", struct.unpack_from("<33Q", state), state[33 * 8 :], start)
    (stack,) = stacks("--no-inline")
    return " ".join(stack)


def assert_whole_and_nameless(depth):
    """The most common stack of a stripped program."""
    stack, count = stacks().most_common(1)[0]
    assert stack == ("[unknown]",) * depth and count >= 20


@pytest.mark.parametrize("flags", ["", "-static", "-static-pie", "-m32"])
def test_makecontext(flags):
    can_build("gcc", "#include <ucontext.h>", *flags.split())
    record_stacks(compile_program("fiber.c", *flags.split()))
    assert_stacks(r"hot fiber (__start_?context|_*makecontext|\[unknown\])")
    if "static" in flags:
        assert_stacks("hot fiber __start_?context")


def test_makecontext_in_a_stripped_program():
    record_stacks(compile_program("fiber.c", "-static", "-s"))
    assert_whole_and_nameless(3)


def test_the_entry_of_a_fiber_is_given_by_its_exact_address():
    record_stacks(compile_program("fiber.c", "-static"))
    assert set(re.findall(r"__start_?context(\S+)", sear("script").out)) == {"+0x0"}


def test_switches_between_fibers_give_no_wrong_frame():
    record_stacks("-F", "10000", compile_program("fiber_switches.c", "-static"))
    found = {" ".join(stack): n for stack, n in stacks("--no-inline").items()}
    switches = {s: n for s, n in found.items() if re.match(r"_*(swap|set)context ", s)}
    right = r"\S+ ((fiber )?__start_?context|main( \S+)* _start|\[cut\])"
    assert [stack for stack in switches if not re.fullmatch(right, stack)] == []
    assert any(re.search(" fiber __start", stack) for stack in switches)


def boost_program(library, *flags):
    can_build("g++", "#include <boost/context/fiber.hpp>", "-lboost_context")
    return compile_program("boost_fiber.cpp", *flags, library, compiler="g++")


@pytest.mark.parametrize("library", ["-lboost_context", "-l:libboost_context.a"])
@pytest.mark.parametrize("kind", ["FIBER", "CALLCC"])
def test_boost_context(library, kind):
    record_stacks(boost_program(library, f"-D{kind}"))
    assert_stacks(r"hot body .*(fiber|context)_entry<.* (make_fcontext|finish)")


def test_boost_context_in_a_stripped_program():
    record_stacks(boost_program("-l:libboost_context.a", "-s"))
    assert_whole_and_nameless(4)


def test_boost_switches_give_no_wrong_frame():
    record_stacks("-F", "5000", boost_program("-lboost_context"), "switch")
    found = {" ".join(s) for s in stacks("--no-inline") if s[0] == "jump_fcontext"}
    right = r"\S+ ([^ ]*fiber_entry<.* make_fcontext|make_fcontext|main( \S+)* _start|\[cut\])"
    assert [stack for stack in found if not re.fullmatch(right, stack)] == []
    assert {stack.split()[-1] for stack in found} >= {"make_fcontext", "_start"}


@pytest.mark.parametrize(
    "way, end",
    [
        ("makecontext", " __startcontext"),
        ("boost", " like_boost"),
        ("clone", " like_clone"),
        ("start", ""),
        ("musl", " calls_main"),
    ],
)
def test_where_arm64_stacks_begin(way, end):
    program = compile_program("arm64_starts.c", "-static", compiler="aarch64-linux-gnu-gcc")
    assert arm64_stack(program, way) == "hot body" + end


def code_address(program, code):
    """Where some instructions lie in a program that has its first byte at 0x400000."""
    return 0x400000 + Path(program).read_bytes().index(bytes.fromhex(code))


@pytest.mark.parametrize(
    "code, offset, ax, whole",
    [
        ("4831ed 4889e7", 0, 1, True),  # _start
        ("4831ed 4889e7", 17, 1, True),
        ("85c0 750f 31ed", 0, 0, True),  # the new thread, just out of the system call
        ("85c0 750f 31ed", 0, 1, False),  # the old one, whose caller is not in the copy
        ("31ed 5f 41ffd1", 3, 1, True),
        ("b03c 0f05 f4 c3", 5, 1, False),
    ],
)
def test_the_instructions_that_start_the_threads_of_musl(code, offset, ax, whole):
    if platform.machine() != "x86_64":
        pytest.skip("the instructions are those of x86-64")
    program = compile_program("threads.c", "-static", "-s", compiler="musl-gcc")
    registers = [ax, 0, 0, 0, 0, 0, 0, 0x7000, code_address(program, code) + offset]
    write_sample(program, "x86_64", registers, bytes(64))
    assert set(stacks()) == {("[unknown]",) if whole else ("[unknown]", "[cut]")}
