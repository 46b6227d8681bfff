"""Frames that invite a wrong caller: each stack is right, or it is cut."""
import platform
import struct
from pathlib import Path

import pytest
from generator import Event, Recording
from support import addresses, compile_program, need_root, record, run, stacks
from test_deep_stacks import RECORD, count_whole, either, with_bpf, with_guards  # noqa: F401

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="this needs x86-64")


def odd_frames(*flags):
    return compile_program("odd_frames.c", "-fno-omit-frame-pointer", "-no-pie", *flags)


def test_generated_code_that_leaves_the_frame_pointer_alone(either):  # noqa: F811
    run(*either, *RECORD, odd_frames(), "stub")
    count_whole({"leaf_a": ("[unknown]", "middle", "outer")})


def test_a_register_that_is_saved_below_the_stack_pointer(either):  # noqa: F811
    run(*either, *RECORD, odd_frames(), "red_zone")
    whole, total = count_whole({"in_red_zone": ("middle", "outer")})
    assert whole == total


EPILOGUE = """
leaf:   .cfi_startproc
        .cfi_def_cfa %rbp, 16
        .cfi_offset %rbp, -16
        .cfi_offset %rbx, -24
        .cfi_offset %r12, -32
        .cfi_offset %r13, -40
        pop %r13; pop %r12; pop %rbx; pop %rbp
        .cfi_endproc
middle: .cfi_startproc
        .cfi_def_cfa %r13, 8
        call leaf
        .cfi_endproc
_start: .cfi_startproc
        .cfi_undefined %rip
        call middle
        .cfi_endproc
"""


def test_a_register_that_a_function_with_a_frame_pointer_has_popped():
    """Go keeps its stack pointer in such a register while it calls the vDSO."""
    Path("epilogue.s").write_text(EPILOGUE)
    program = compile_program(Path("epilogue.s").resolve(), "-nostdlib", "-static", "-Wl,-e0")
    at, rbp, rsp, rip, r13 = addresses(program), 6, 7, 8, 21
    mask = sum(1 << register for register in (rbp, rsp, rip, r13))
    recording = Recording(
        Event(fields="IP TID TIME CALLCHAIN REGS_USER STACK_USER", registers=mask)
    )
    recording.mmap(1, 0x400000, 0x10000, program)
    words = [0, 0, 0, at["middle"] + 5, at["_start"] + 5]
    for popped, offset in enumerate((2, 4, 5)):
        ip, stack = at["leaf"] + offset, struct.pack(f"<{5 - popped}Q", *words[popped:])
        recording.sample(ip, 1, registers=[0x7010, 0x7000 + 8 * popped, ip, 0x7020], stack=stack)
    recording.write()
    assert stacks() == {("leaf", "middle", "_start"): 3}


@pytest.mark.parametrize("way", ["coroutine", "lent"])
def test_callers_that_change_while_a_deep_frame_stays(either, way):  # noqa: F811
    run(*either, *RECORD, odd_frames(), way)
    found = stacks("-f", "--no-inline")
    assert {"leaf_a", "leaf_b"} <= {stack[0] for stack in found}
    for stack in found:
        assert not {"leaf_a", "from_b"} <= set(stack) and not {"leaf_b", "from_a"} <= set(stack)


@pytest.mark.parametrize("flags", [[], ["-static"]])
def test_a_stack_that_may_be_lent_gets_no_guard(with_guards, flags):  # noqa: F811
    """The callers could change and change back before the recorder looks at them again."""
    said = run(*with_guards, *RECORD, odd_frames(*flags), "lent").err
    deep = [stack for stack in stacks("-f", "--no-inline") if stack[0] in ("leaf_a", "leaf_b")]
    assert deep and all(stack[-1] == "[cut]" for stack in deep)
    assert "whose threads can swap stacks" in " ".join(said.split())


def test_a_sleeper_at_low_addresses_is_no_32_bit_thread(with_guards):  # noqa: F811
    run(*with_guards, "record", "--wall", "-o", "perf.data", odd_frames("-static"), "low")
    asleep = [stack for stack in stacks("-f", "--state", "blocked") if "sleeper" in stack]
    assert asleep and all(stack[-1] != "[cut]" for stack in asleep)


def test_the_return_from_a_signal():
    need_root()
    record("-g", "-F", 5000, odd_frames(), "signals")
    found = {stack: n for stack, n in stacks().items() if "rt_sigreturn" in str(stack)}
    whole = sum(count for stack, count in found.items() if "signals" in stack)
    assert all("signals" in stack or stack[-1] == "[cut]" for stack in found)
    assert whole >= 0.9 * sum(found.values()) > 0


def test_an_exception_does_not_skip_to_its_catcher():
    record("-e", "cpu-clock:u", "-g", "-F", 5000, compile_program("throws.cpp", compiler="g++"))
    found = [stack for stack in stacks("--no-inline") if "_Unwind_RaiseException" in stack]
    assert found
    for stack in found:
        callers = stack[stack.index("_Unwind_RaiseException") + 1 :]
        # In its last instructions it has dropped the frames between, and is about to jump.
        landing = stack[0] == "_Unwind_RaiseException" and callers[0].startswith("catcher")
        assert callers[landing] in ("main" if landing else "__cxa_throw", "[cut]"), stack
