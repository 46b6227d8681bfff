"""Unwinding by .sframe, where a binary has no other table."""
import platform
import random
import struct
from pathlib import Path

import pytest
from support import addresses, compile_program, run, stacks
from test_runtime_frames import arm64_stack, can_build, write_sample
from test_stacks import START, assert_stacks, record_stacks

WITHOUT_OTHERS = ["-R", ".eh_frame", "-R", ".eh_frame_hdr", "--strip-debug"]


def need_x86():
    if platform.machine() != "x86_64":
        pytest.skip("the program is written for x86-64")


def test_the_table_that_the_assembler_writes():
    need_x86()
    can_build("gcc", "", "-Wa,--gsframe")
    program = compile_program("only_sframe.c", "-Wa,--gsframe")
    run("objcopy", *WITHOUT_OTHERS, program)
    record_stacks(program)
    assert_stacks("hot opaque sized main" + START)
    run("objcopy", "-R", ".sframe", "-R", ".note.gnu.build-id", program)
    record_stacks(program)
    assert stacks().most_common(1)[0][0][-1] == "[cut]"


@pytest.mark.parametrize("flags", ["-fomit-frame-pointer", "-mbranch-protection=standard"])
def test_arm64(flags):
    compiler = "aarch64-linux-gnu-gcc"
    can_build(compiler, "", "-Wa,--gsframe")
    program = compile_program(
        "arm64_sample.c", "-static", "-Wa,--gsframe", flags, compiler=compiler
    )
    run("aarch64-linux-gnu-objcopy", *WITHOUT_OTHERS, program)
    assert arm64_stack(program).startswith("hot middle outer main ")


def table(version, functions, flags=1):
    """For a section at address 0. A function is a start, a kind, and rows of start and words."""
    entries, rows = b"", b""
    for start, kind, own in functions:
        start -= (28 + len(entries)) * (flags >> 2)
        if version == 3:
            entries += struct.pack("<qII", start, 16, len(rows))
            rows += struct.pack("<HBBB", len(own), 1, kind, 0)
        else:
            entries += struct.pack("<iIIIB", start, 16, len(rows), len(own), 1)
            entries += bytes(3 * (version == 2))
        for at, *words in own:
            rows += struct.pack(f"<HB{len(words)}h", at, 0x21 | len(words) << 1, *words)
    head = struct.pack("<HBBBbbB", 0xDEE2, version, flags, 3, 0, -8, 0)
    return head + struct.pack("<5I", len(functions), 0, len(rows), 0, len(entries)) + entries + rows


@pytest.fixture
def made_up():
    """Gives the stack that a table makes of a sample in `first`, whose caller is `second`."""
    need_x86()
    functions = "".join(
        f".type {name}, @function\n{name}: mov %rax, %rsp\n.fill 8, 1, 0x90\ncall first\n"
        for name in ("first", "second", "last")
    )
    Path("bare.s").write_text(functions + ".fill 16")
    run("gcc", "-nostdlib", "-static", "-Wl,-e0,--build-id=none", "bare.s", "-o", "bare")
    at = addresses("bare")

    def unwind(content):
        Path("table").write_bytes(content)
        run("objcopy", "--add-section", ".sframe=table", "bare", "program")
        words = [0x7030, 0, 0, 0, 0x7040, at["second"] + 16, 0, at["last"] + 16]
        registers = [0, 0, 0, 0, 0, 0, 0x7008, 0x7000, at["first"] + 5]
        write_sample(Path("program").resolve(), "x86_64", registers, struct.pack("<8Q", *words))
        (stack,) = stacks()
        return " ".join(stack)

    return at, unwind


@pytest.mark.parametrize("version, flags", [(1, 1), (2, 0), (2, 1), (2, 5), (3, 5)])
def test_versions(made_up, version, flags):
    at, unwind = made_up
    functions = [
        (at["first"], 0, [(0, 8), (4, 48, -16), (6, 8)]),
        (at["second"], 0, [(0, 16)]),
        (at["last"], 0, [(0,)]),
    ]
    stack = unwind(table(version, functions if flags & 1 else functions[::-1], flags))
    assert stack == "first second last" + " [cut]" * (version == 1)


def test_flexible_rows(made_up):
    at, unwind = made_up
    by_rbp, loaded = 6 << 3 | 1, 2
    functions = [
        (at["first"], 1, [(0, by_rbp | loaded, -8, 0, loaded, -16)]),
        (at["second"], 1, [(0, by_rbp, 0)]),
        (at["last"], 0, []),
    ]
    assert unwind(table(3, functions)) == "first second last"


@pytest.mark.parametrize("version", [1, 2, 3])
def test_damaged_tables(made_up, version):
    at, unwind = made_up
    sound = table(version, [(at["first"], version == 3, [(0, 57, 8), (4, 57, 48, 0, 2, -16)])])
    chance = random.Random(version)
    for place in range(len(sound)):
        damaged = bytearray(sound)
        damaged[place] = chance.choice([0, 0x7F, 0xFF, chance.randrange(256)])
        assert unwind(damaged).startswith("first")
        if place % 8 == 1:
            assert unwind(sound[:place]) == "first [cut]"
