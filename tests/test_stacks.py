"""record -g, and the same unwinder on stack copies."""
import collections
import itertools
import os
import platform
import re
import shutil
import struct
from pathlib import Path

import host
import pytest
from generator import Event, Recording
from support import (
    NOBODY,
    compile_program,
    need,
    need_sampling,
    perf,
    record,
    run,
    sample_count,
    while_working,
)
from support import assert_whole, need_tracepoints, sear, stacks, wait_until

pytestmark = pytest.mark.costly_cases
START = r"( \S+)* _start"
CASES = {
    "big_frames": r"hot( level){12} main" + START,
    "deep": r"hot( level){600} main" + START,
    "through_libc": r"hot( \S+)* \S*qsort\S* sorter main" + START,
    "in_handler": r"hot( \S+)+ raiser main" + START,
    "other_stack": r"hot( \S+)+ raiser main" + START,
    "dynamic_frames": r"hot aligned sized untouched main" + START,
    "no_return": r"hot last_call main" + START,
}
BUILDS = {
    "lld": ("gcc", "-fuse-ld=lld"),
    "mold": ("gcc", "-fuse-ld=mold"),
    "gold": ("gcc", "-fuse-ld=gold"),
    "static": ("gcc", "-static"),
    "static-pie": ("gcc", "-static-pie"),
    "no-pie": ("gcc", "-no-pie -Wl,--build-id=none"),
    "debug-frame": ("gcc", "-fno-asynchronous-unwind-tables -gz"),
    "frame-pointers": ("gcc", "-O0 -g0 -fno-asynchronous-unwind-tables"),
    "hardened": ("gcc", "-fcf-protection -Wl,-z,now,-z,ibtplt"),
    "32-bit": ("gcc", "-m32"),
    "clang": ("clang", "-Wno-unknown-attributes"),
}


def record_stacks(*words):
    return record("-e", "cpu-clock:u", "-g", *["-F", 4000] * ("-F" not in words), *words)


def assert_stacks(pattern, leaf="hot", *words):
    assert_whole(stacks("--no-inline", *words), pattern, leaf)


def build(name, source):
    compiler, flags = BUILDS[name]
    need(compiler)
    Path("empty.c").write_text("#include <time.h>\nint main(void) {}")
    if run(compiler, *flags.split(), "empty.c", status=None).returncode:
        pytest.skip(f"{compiler} cannot build with {flags} here")
    return compile_program(source, *flags.split(), compiler=compiler)


@pytest.mark.parametrize("case", CASES)
def test_cases(case):
    record_stacks(compile_program(f"{case}.c"))
    assert_stacks(CASES[case])


@pytest.mark.parametrize("name", BUILDS)
@pytest.mark.parametrize("case", ["big_frames", "in_handler"])
def test_ways_to_build(name, case):
    record_stacks(build(name, f"{case}.c"))
    assert_stacks(CASES[case])


@pytest.mark.parametrize("name", ["lld", "mold", "gold", "static", "hardened", "clang"])
def test_prologues_stubs_and_the_vdso(name):
    record_stacks("-F", "5000", build(name, "prologues.c"))
    start_up = r"(?!.*(tiny|busy))(?!.* main ).*_start\w*"
    assert_stacks(r"((\S+ )*tiny )?busy main" + START + "|" + start_up, ".*")
    callees = {stack[0] for stack in stacks("--no-inline") if stack[1:3] == ("tiny", "busy")}
    assert all("strlen" in callee or "clock_gettime" in callee for callee in callees)


@pytest.mark.parametrize("name", ["lld", "mold", "gold", "static", "hardened", "clang"])
def test_a_sample_on_a_stub_of_the_plt(name):
    if platform.machine() != "x86_64":
        pytest.skip("the stack is made up for x86-64")
    program, base = build(name, "prologues.c"), 0x400000
    code = run("objdump", "-F", "--disassemble=tiny", "--no-show-raw-insn", program).out
    start, offset = re.search(r"(\w+) <tiny> \(File Offset: (\w+)\)", code).groups()
    stub, after = re.search(r"call .*\(File Offset: (\w+)\)\n +(\w+):", code).groups()
    ip, back = base + int(stub, 16), base + int(offset, 16) + int(after, 16) - int(start, 16)
    recording = Recording(Event(fields="IP TID TIME CALLCHAIN REGS_USER STACK_USER", registers=384))
    recording.mmap(1, base, 0x100000, program)
    recording.sample(ip, 1, registers=(0x7000, ip), stack=struct.pack("<Q", back))
    recording.write()
    (stack,) = stacks("--no-inline")
    assert stack[0].endswith("@plt") and stack[1:] == ("tiny", "[cut]")


def test_threads_and_children(threads):
    record_stacks("sh", "-c", f"{threads} 0.05 & {threads} 0.05; wait")
    assert_stacks(r"hot (first|second)_thread \S+ \S+")


def test_the_call_that_starts_a_thread():
    need_tracepoints()
    program = compile_program("threads.c")
    record("-e", "raw_syscalls:sys_exit", "--filter", "id == 56 || id == 435", "-g", program, 0)
    found = collections.Counter(
        "parent" if "main" in stack else stack[-1].lstrip("_").rstrip("3")
        for stack in stacks("--no-inline").elements()
    )
    assert found == {"parent": 2, "clone": 2}


def test_unwind_rules_that_name_an_absurd_register():
    Path("odd.c").write_text(
        '#include "spin.h"\nint main(void) { asm(".cfi_offset 1000000, -8"); SPIN_BRIEFLY() }'
    )
    compile_program(Path("odd.c").resolve(), "-g0")
    assert re.search(r"unwind tables of \S+/odd are damaged", record_stacks("./odd").err)
    assert re.fullmatch("main" + START, " ".join(stacks().most_common(1)[0][0]))


def test_libraries_that_come_and_go():
    for name, size in [("small", 8), ("large", 4000)]:
        flags = ["-shared", "-fPIC", f"-DNAME=hot_{name}", f"-DFRAME={size}"]
        compile_program("plugin.c", *flags, output=f"{name}.so")
    record_stacks(compile_program("loader.c"), "./small.so", "./large.so")
    for name in ("hot_small", "hot_large"):
        assert_stacks(f"{name} entry main" + START, name)


def test_attaching(threads, background):
    pid = background(threads, 30).pid
    wait_until(lambda: len(os.listdir(f"/proc/{pid}/task")) == 3)
    record_stacks("-p", pid, *while_working(pid, 0.2))
    assert_stacks(r"hot (first|second)_thread \S+ \S+")


def test_through_a_pipe():
    need_sampling()
    stream = sear("record", "-e", "cpu-clock:u", "-gz", "-o", "-", compile_program("deep.c")).stdout
    Path("perf.data").write_bytes(stream)
    assert_stacks(CASES["deep"])


def test_without_privilege_and_with_little_memory_to_lock(open_directory):
    program = compile_program("big_frames.c")
    run(*NOBODY, "prlimit", "--memlock=65536", "./sear", "record", "-g", "-o", "perf.data", program)
    # A guard proves only the samples after it, and on a busy machine it is set late.
    samples = sear("script", "-f", "--no-inline", "-F", "ip,sym").out.strip().split("\n\n")
    found = [" ".join(line.split()[1] for line in each.strip().splitlines()) for each in samples]
    hot = (stack for stack in found if stack.startswith("hot "))
    later = list(itertools.dropwhile(lambda stack: stack.endswith(" [cut]"), hot))
    assert len(later) >= 20 and all(re.fullmatch(CASES["big_frames"], stack) for stack in later)


def test_the_kernels_part_leads_into_the_users(calls):
    if not host.can_sample_kernel():
        pytest.skip("this user cannot sample the kernel")
    record("-g", "-F", "5000", calls)
    assert any(re.search(r"syscall.* \S*getppid main", " ".join(stack)) for stack in stacks())


def test_the_file_is_small_and_perf_reads_it():
    record_stacks(compile_program("big_frames.c"))
    assert os.stat("perf.data").st_size / sample_count() < 1000
    assert "STACK_USER" not in sear("evlist", "-v").out
    levels = sear("script", "--no-inline").out.count(" level+")
    assert levels == perf("script").out.count(" level+") >= 12 * 20


@pytest.mark.parametrize("tool", [sear, perf])
def test_stored_stack_copies_are_unwound(tool):
    need_sampling()
    words = [
        "record",
        "-e",
        "cpu-clock:u",
        "-F",
        "2000",
        "--call-graph",
        "dwarf",
        "-o",
        "perf.data",
    ]
    # Some kernels refuse kernel chains to ordinary users, and perf does not try without them.
    words += ["--user-callchains", "--no-bpf-event"] if tool is perf else []
    tool(*words, compile_program("through_libc.c"))
    assert_stacks(CASES["through_libc"])
    tool(*words, compile_program("big_frames.c"))
    assert stacks().most_common(1)[0][0] == ("hot", *["level"] * 4, "[cut]")
    assert "sear record -g" in sear("report").err


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "-fomit-frame-pointer",
        "-mbranch-protection=standard",
        "-fno-asynchronous-unwind-tables -fno-unwind-tables",
    ],
)
def test_arm64_stack_copies(flags):
    runner = [] if platform.machine() == "aarch64" else ["qemu-aarch64"]
    need(*runner)
    program = compile_program(
        "arm64_sample.c", "-static", *flags.split(), compiler="aarch64-linux-gnu-gcc"
    )
    state = run(*runner, program).stdout
    registers = struct.unpack_from("<33Q", state)
    event = Event(fields="IP TID TIME CALLCHAIN REGS_USER STACK_USER", registers=2**33 - 1)
    recording = Recording(event, arch="aarch64")
    recording.mmap(1, 0x400000, 0x100000, program)
    recording.sample(registers[32], 1, registers=registers, stack=state[33 * 8 :])
    recording.write()
    (stack,) = stacks()
    assert re.fullmatch("hot middle outer main" + START, " ".join(stack))


def test_a_binary_that_is_replaced_during_the_recording():
    need_sampling()
    shutil.copy(compile_program("big_frames.c"), "program")
    compile_program("deep.c")
    record_stacks("sh", "-c", "./program; cp deep program; ./program; rm program")
    depths = {
        stack.count("level") for stack in stacks() if stack[0] == "hot" and stack[-1] == "_start"
    }
    assert depths == {12, 600}


def test_a_signal_trampoline_without_unwind_rules():
    if platform.machine() != "x86_64":
        pytest.skip("the program is written for x86-64")
    record_stacks(compile_program("own_trampoline.c"))
    assert_stacks(CASES["in_handler"])


def test_code_next_to_the_entry_point_is_not_taken_for_the_outermost_frame():
    Path("near.s").write_text(
        ".globl _start\n_start: call 1f\nmov $60, %eax\nxor %edi, %edi\nsyscall\n"
        "1: mov $300000000, %ecx\n2: dec %ecx\njnz 2b\nret\n"
    )
    if platform.machine() != "x86_64":
        pytest.skip("the program is written for x86-64")
    run("gcc", "-nostdlib", "-static", "-s", "near.s", "-o", "near")
    record_stacks("./near")
    assert set(stacks()) == {("[unknown]", "[unknown]", "[cut]")}
