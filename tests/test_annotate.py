import os
import re
import shutil
import struct
from pathlib import Path

import pytest
from generator import KERNEL_BASE, Event, Recording
from support import (
    PROGRAMS,
    addresses,
    compile_program,
    instructions,
    need,
    perf,
    record,
    run,
    sear,
)

LINE = re.compile(r"^((?: +[\d.]+)+) : +(\w+): +(\S.*)", re.M)


def listing(text):
    return [(int(m[2], 16), m[1].split(), " ".join(m[3].split())) for m in LINE.finditer(text)]


def annotate(*words, **options):
    return sear("annotate", "--stdio", *words, **options)


def sample_each(program, *functions, arch="x86_64"):
    recording = Recording(arch=arch).load(program)
    for time, function in enumerate(functions):
        recording.sample(addresses(program)[function], time)
    recording.write()


def sample_everywhere(loop):
    recording = Recording().load(loop)
    places = instructions(loop, "hot") + instructions(loop, "leaf")
    for time in range(500):
        recording.sample(places[time * time % len(places)][0], time, period=1 + time % 13)
    recording.write()


@pytest.mark.parametrize(
    "options",
    [[], ["-n"], ["--show-total-period"]]
    + [["--percent-type", kind] for kind in ("local-hits", "global-period")],
)
def test_values_equal_perfs(loop, options):
    sample_everywhere(loop)
    ours = listing(annotate(*options).out)
    theirs = listing(perf("annotate", "--stdio", *options).out)
    assert len(ours) > 20 and [line[:2] for line in ours] == [line[:2] for line in theirs]


def test_global_percentages_are_of_all_samples(loop):
    sample_everywhere(loop)
    percents = listing(annotate("hot", "--percent-type", "global-hits").out)
    counts = listing(annotate("hot", "-n").out)
    assert [float(line[1][0]) for line in percents] == [int(line[1][0]) / 5 for line in counts]


def test_a_group_has_a_column_for_each_event(loop):
    record("-e", "{cpu-clock,task-clock,major-faults}:u", loop)
    ours = listing(annotate("hot").out)
    theirs = listing(perf("annotate", "--stdio", "-s", "hot").out)
    assert len(ours[0][1]) == 3 and [line[:2] for line in ours] == [line[:2] for line in theirs]
    skipping = listing(annotate("hot", "--skip-empty").out)
    assert [line[1] for line in skipping] == [line[1][:2] for line in ours]


def comparable(text):
    """Without the spellings in which the two disassemblers differ and both are right."""
    text = re.sub(r"\b0x0(?=\()|\+0x0(?=\])|\$0x1,(?=%\w+$)|,(0x)?1$", "", text)
    return "nop" if re.search("nop|xchg %?ax,%?ax", text) else text.lower()


@pytest.mark.parametrize("syntax", ["att", "intel"])
@pytest.mark.parametrize("flags", [[], ["-O0"], ["-m32"]])
def test_x86_text_is_objdumps(syntax, flags):
    if "-m32" in flags and not Path("/usr/lib32/libc.so").exists():
        pytest.skip("libc6-dev-i386 is not installed")
    program = compile_program("loop.c", "-no-pie", "-fno-pie", *flags)
    recording = Recording()
    recording.mmap(1, 0x8048000 if "-m32" in flags else 0x400000, 0x100000, program)
    recording.sample(addresses(program)["hot"], 1)
    recording.write()
    ours = listing(annotate("hot", "-M", syntax, env={"PATH": ""}).out)
    theirs = instructions(program, "hot", "-M", syntax)
    assert [line[0] for line in ours] == [line[0] for line in theirs]
    for (_, _, own), (_, other) in zip(ours, theirs):
        if "-m32" in flags:
            assert comparable(own).split()[0] == comparable(other).split()[0]
        else:
            assert comparable(own).replace("*1]", "]") == comparable(other).replace("*1]", "]")


def test_arm64():
    program = compile_program("loop.c", "-no-pie", "-fno-pie", compiler="aarch64-linux-gnu-gcc")
    sample_each(program, "hot", arch="aarch64")
    ours = listing(annotate("hot").out)
    theirs = instructions(program, "hot", objdump="aarch64-linux-gnu-objdump")
    assert [line[0] for line in ours] == [line[0] for line in theirs]
    for (_, _, own), (_, other) in zip(ours, theirs):
        if re.match(r"b|cb|tb|ret", other):
            assert own.split()[0] == other.split()[0]
            assert re.findall("<.*>", own) == re.findall("<.*>", other)
    assert any(text.endswith("<total>") for _, _, text in ours)
    assert "→ bl     passes_on" in sear("annotate", "--stdio2", "hot").out
    assert "Intel syntax is for x86" in annotate("hot", "-M", "intel", status=1).err


def test_source_inlines_and_names(loop):
    sample_each(loop, "hot")
    text = sear("annotate", "--stdio2", "hot").out
    assert re.search(r"squared\(\):\n +return x \* x % 7;\n", text)
    assert "→ call   passes_on\n" in text and re.search(r"add +%\w+,total\n", text)
    assert re.search(r"↑ jne +[0-9a-f]{2}\n", text)
    assert "squared" not in annotate("hot", "--no-source").out
    assert re.search(r"100.00 loop.c:\d+\n", annotate("hot", "-l").out)
    assert "\x1b[31m 100.00\x1b[m" in annotate("hot", "--stdio-color", "always").out
    Path("config").write_text("[annotate]\nhide_src_code = true\n")
    assert "squared" not in annotate("hot", env={"PERF_CONFIG": "config"}).out


def test_moved_source_is_explained_and_found(tmp_path):
    Path("old").mkdir()
    shutil.copy(PROGRAMS / "loop.c", "old")
    run("gcc", "-O2", "-g", "-no-pie", f"-I{PROGRAMS}", "old/loop.c", "-o", "loop")
    sample_each(tmp_path / "loop", "hot")
    clean = annotate("hot").out
    os.rename("old", "new")
    missing = annotate("hot")
    assert "old/loop.c: No such file" in missing.err and "--prefix" in missing.err
    assert "loop.c:10" in missing.out and listing(missing.out) == listing(clean)

    moved = ["hot", "--prefix", "new", "--prefix-strip", len(tmp_path.parts)]
    assert annotate(*moved).out == clean
    source = Path("new/loop.c").read_bytes()
    Path("new/loop.c").write_bytes(b"\xef\xbb\xbf" + source.replace(b"\n", b"\r\n"))
    os.utime("new/loop.c", (2**32, 2**32))
    assert annotate(*moved).out == clean and "has changed since" in annotate(*moved).err
    Path("new/loop.c").write_bytes(source.replace(b"% 7;", b"% 7; /* \x1b[2J */"))
    assert "\\x1b[2J" in annotate(*moved).out
    Path("new/loop.c").write_text(source.decode(), encoding="utf-16")
    assert "UTF-16" in annotate(*moved).err
    os.unlink("new/loop.c")
    os.mkfifo("new/loop.c")
    assert "cannot read the source" in annotate(*moved).err


def test_what_cannot_be_annotated_is_explained():
    program = compile_program("loop.c", "-no-pie", "-g0")
    sample_each(program, "hot")
    assert "no line numbers" in annotate("hot").err
    assert "Did you mean 'hot'" in annotate("hoot", status=1).err
    assert "needs --prefix" in annotate("--prefix-strip", "1", status=129).err
    assert "att or intel" in annotate("-M", "masm", status=129).err
    assert "needs a terminal" in sear("annotate", "--tui", status=1).err
    program.unlink()
    assert "The file was not found" in annotate("hot", status=1).err


def kernel_recording(address):
    recording = Recording()
    recording.features[4] = recording.text(os.uname().release)
    recording.kernel_mmap()
    recording.sample(address, 1)
    recording.write()


def test_kernel_code_comes_from_vmlinux():
    need("as", "ld")
    Path("k.s").write_text(
        ".globl _text\n_text: nop\n.type work,@function\n"
        "work: cli; call _text; ret\n.size work,.-work\n"
    )
    run("as", "k.s", "-o", "k.o")
    run("ld", "k.o", "-e", "_text", f"-Ttext={KERNEL_BASE + 0x200000:#x}", "-o", "vmlinux")
    kernel_recording(KERNEL_BASE + 2)
    lines = listing(annotate("-k", "vmlinux", "work").out)
    assert [line[1:] for line in lines[:2]] == [
        (["0.00"], "cli"),
        (["100.00"], "call ffffffff81200000 <_text>"),
    ]


def test_kernel_code_comes_from_kcore():
    now = KERNEL_BASE + 0x400000
    Path("proc").mkdir()
    symbols = {"_text": 0, "_stext": 0, "work": 1, "next": 4, "_etext": 16}
    Path("proc/kallsyms").write_text(
        "".join(f"{now + at:x} T {name}\n" for name, at in symbols.items())
    )
    kernel_recording(KERNEL_BASE + 2)
    words, environment = ["--kallsyms", "proc/kallsyms", "work"], {"PROCFS_PATH": "proc"}
    assert "proc/kcore: No such file" in annotate(*words, env=environment, status=1).err

    header = (
        b"\x7fELF\2\1\1"
        + bytes(9)
        + struct.pack("<HHIQQQIHHHHHH", 4, 62, 1, 0, 64, 0, 0, 64, 56, 1, 0, 0, 0)
    )
    segment = struct.pack("<IIQQQQQQ", 1, 7, 120, now, 0, 4, 4, 1)
    Path("proc/kcore").write_bytes(header + segment + b"\x90\xfa\xf4\xc3")
    lines = listing(annotate(*words, env=environment).out)
    assert [line[1:] for line in lines] == [
        (["0.00"], "cli"),
        (["100.00"], "hlt"),
        (["0.00"], "ret"),
    ]


def test_events_outside_a_group_are_annotated_apart(loop):
    fields = "IDENTIFIER IP TID TIME PERIOD"
    recording = Recording(Event("one", fields), Event("two", fields)).load(loop)
    recording.sample(addresses(loop)["hot"], 1, period=99)
    recording.sample(addresses(loop)["leaf"], 2)
    recording.sample(addresses(loop)["leaf"], 3, event=1)
    recording.write()
    assert re.findall(r"for (\w+) .*?<(\w+)>:", annotate().out, re.S) == [
        ("one", "hot"),
        ("one", "leaf"),
        ("two", "leaf"),
    ]
    assert annotate("--percent-limit", "5").out.count("Source code") == 2
