"""Writes inputs from which the fuzzers start, a directory for each target.

usage: seeds.py SEAR DIRECTORY
"""
import gzip
import os
import shutil
import struct
import subprocess
import sys
import zlib
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

import jitdumps  # noqa: E402
from arm_traces import SYNC, CoreSight, Spe, address, framed, operation  # noqa: E402
from generator import BLOCKED, CONTEXT_USER, FIELDS, Event, Recording  # noqa: E402
from pprof_files import made_up  # noqa: E402
from traces import Run, Traced, encode  # noqa: E402

PROGRAMS = Path(__file__).resolve().parent.parent / "programs"
COMMANDS = 11
ARM64_COMPILER = "aarch64-linux-gnu-gcc"
TEXTS = {
    "events": [
        "cycles:upp,{cs,faults}:S,name{r1a8,L1-dcache-load-misses}:W",
        "cpu-clock/period=10,name='a,b',call-graph=dwarf,max-stack=4/k,mem:0x1000/8:rw:u",
        "software/config=2,freq=99/u,msr/tsc/,duration_time,sched:sched_sw*",
    ],
    "jitmap": [
        "1000 20 LazyCompile:*f a.js:1\r\n0x1010 8 _ZN1a1bEv\n",
        "1000 8 camlA__$2b_1\n1008 8 _D1a1bFAiQcZv.cold\n",
    ],
    "kallsyms": [
        "ffffffff81000000 T _text\nffffffff81000010 t a\nffffffffc0000000 w b\t[module]\n"
    ],
    "config": [
        '\ufeff# a\n[report]\n\tchildren = false ; b\n[a "b"]\nname = "x\\n" \\\n y\r\nalone\n'
    ],
    "formula": [
        "max(a\\-b@c@, 1e3) / d_ratio(#num_cpus, 2) if has_event(x) > 1 else source_count(y) % -3"
    ],
    "names": [
        "_ZNSt6vectorIiSaIiEE9push_backERKi.isra.0",
        "_RNvCs1234_7mycrate3foo",
        "_D1a1bFAiQcZv",
        "camlA__$2b_1",
        "std::map<int, std::pair<a, b>>::operator<(int) const::{lambda()#1}",
        "__GI___libc_malloc@@GLIBC_2.2.5",
    ],
    "batch": [
        "sear batch 1\nintervals\t1\t2\t0\t1000\t1\t0\t0\t0\nstacks\t5\t1\t6\t6 7\n"
        "labels\t3\t1\t2\ta'\tb\\\nsamples\t1\t3\t0\t5\t1\t9\n"
    ],
    "answer": [
        "5\tg\t2\t9\n8\tg\t1\t1\n\fg\ta\tb\\t\tblocked\n\f5\t6 7\n\f"
        "6\t0\t/a\t0a1b\tuser\t16\tf\t_Z1fv\ta.c\t3\n6\t1\t/a\t0a1b\tuser\t16\tg\t\ta.c\t4\n"
        "7\t0\t[kernel.kallsyms]\t\tkernel\t32\t\t\t\t0\n"
    ],
    # These two flip the bits of what is sound.
    "facts": ["\0" * 600],
    "jvm": ["\0" * size for size in range(1640, 1690, 5)],
    "probe": ["f@a.c:12", "a::b+0x10%return", "-4@%edi", "8@16(%rbx)", "4@$5", "-8@[sp, 16]"],
    "v8": ["\2\4\x7f\1\6\3"],
}


def recordings(sear):
    yield made_up()
    for order in "<>":
        fields = " ".join(name for name in FIELDS if name != "WEIGHT")
        recording = Recording(
            Event(fields=fields, registers=7), Event("b", "IDENTIFIER IP TID"), order=order
        )
        recording.kernel_mmap()
        recording.comm(1, "a")
        recording.fork(2, 1)
        recording.mmap(1, 0x1000, 0x1000, "/a", build_id=bytes(20))
        recording.sample(
            0x1100,
            5,
            chain=[CONTEXT_USER, 0x1100, 0x1200],
            branches=[(1, 2, 3)],
            registers=(1, 2, 3),
            stack=bytes(16),
        )
        recording.sample(0x1100, 6, event=1)
        recording.end_round()
        yield from (recording.file_bytes(), recording.pipe_bytes())
        recording.compress(100)
        yield recording.file_bytes()
    for program in ("stepper", "traced"):
        subprocess.run(
            ["gcc", "-O2", "-static", PROGRAMS / f"{program}.c", "-o", program], check=True
        )
    run = Run("./stepper", "./traced")
    run.mappings = [(start, length, "/traced", offset) for start, length, _, offset in run.mappings]
    for by_cpu in (True, False):
        recording = Traced(by_cpu, snapshots=not by_cpu).start(run)
        recording.enter(1, 5)
        trace = encode(run.steps[-1500:], time=10**9 * by_cpu, sync_every=20)
        yield recording.trace(trace[:80]).trace(trace[80:]).file_bytes()
    for words in (
        "stat record -e cs,faults",
        "record -N -e sched:sched_switch,sched:sched_wakeup",
        "record -N -g -F 50",
    ):
        line = [sear, *words.split(), "-o", "real.data", "sleep", "0.001"]
        if not subprocess.run(line, capture_output=True).returncode:
            yield Path("real.data").read_bytes()


def newer_recordings():
    """What sear adds to the format, deferred chains, and Arm's traces."""
    recording = Recording(Event("wall-clock", "IP TID TIME ID PERIOD CALLCHAIN"))
    recording.mmap(1, 0x1000, 0x1000, "/a")
    recording.sample(0x1100, 50, period=9, chain=[CONTEXT_USER, 0x1100, 5 << 60 | 3], state=BLOCKED)
    for letter in b"LWCMHSFN":
        words = [letter << 56 | letter, 0, 41, 50, 1, 1, 0x1200, 2, CONTEXT_USER, 0x1100]
        recording.add(78, recording.words(words) + b"a\0b\0\0\0\0\0")
    yield recording.file_bytes()
    recording = Recording(Event(fields="IP TID TIME PERIOD CALLCHAIN", defers=1))
    recording.sample(0x1100, 40, chain=[2**64 - 640, 8])
    recording.add_with_id(
        22, recording.words([8, 2, 0x1100, 0x1200]), misc=2, pid=1, tid=1, time=50
    )
    yield recording.file_bytes()
    loads = (operation(0x1100, "load", ticks=9 + n, tid=1, data=0x2000) for n in range(4))
    yield Spe().trace(b"".join(loads), 99).file_bytes()
    yield CoreSight().trace(framed(SYNC + address(0x1100) + b"\xf7\xf6")).file_bytes()


def small_library(compiler, name, more):
    flags = "-Os -nostdlib -shared -fPIC -Wl,-z,noseparate-code,-z,max-page-size=16,-z,norelro "
    words = [compiler, *(flags + more).split(), PROGRAMS / f"{name}.c", "-o", "small.so"]
    subprocess.run(words, check=True)
    return Path("small.so").read_bytes()


def debug_seeds():
    seeds = {"dwarf": [small_library("gcc", "probed", "")], "lines": [], "inflating": []}
    for compiler, flags in ("gcc", "-g -gz"), ("gcc", "-gdwarf-3"), ("clang", "-g"):
        seeds["dwarf"].append(small_library(compiler, "inlined", flags))
        dump = ["--decompress-debug-sections", "--dump-section", ".debug_line=lines"]
        subprocess.run(["objcopy", dump[0], "small.so"], check=True)
        subprocess.run(["objcopy", *dump[1:], "small.so"], check=True)
        seeds["lines"].append(Path("lines").read_bytes())
    os.unlink("lines")
    text = seeds["lines"][0][:200] * 400
    zstd = b"\x28\xb5\x2f\xfd\x20\x08\x41\0\0" + text[:8]
    for method, size, data in (0, len(text), zlib.compress(text)), (1, 8, zstd):
        seeds["inflating"].append(struct.pack("=BH", method, size // 4) + data)
    return seeds


def binaries():
    no_tables = " -fno-asynchronous-unwind-tables -fno-unwind-tables"
    builds = [("gcc", name, "") for name in ("dynamic_frames", "own_trampoline", "prologues")]
    builds += [("gcc", name, no_tables) for name in ("dynamic_frames", "odd_assembly", "no_return")]
    builds += [("gcc", "only_sframe", "-Wa,--gsframe -Wl,--no-eh-frame-hdr,-Bsymbolic")]
    if shutil.which(ARM64_COMPILER):
        builds += [(ARM64_COMPILER, name, no_tables) for name in ("dynamic_frames", "no_return")]
    for compiler, name, more in builds:
        data = small_library(compiler, name, more)
        # The size chooses the machine.
        yield data + bytes((2 * (compiler == ARM64_COMPILER) - len(data)) % 3)


def packages():
    """Each package, and an object with the skeleton that leads to it."""
    for compiler, version, packer in (("gcc", 4, "dwp"), ("clang", 5, "llvm-dwp")):
        flags = f"-O2 -gdwarf-{version} -gsplit-dwarf -c -o split.o".split()
        subprocess.run([compiler, *flags, PROGRAMS / "inlined.c"], check=True)
        yield Path("split.o").read_bytes()
        if shutil.which(packer):
            subprocess.run([packer, "-o", "split.dwp", "split.dwo"], check=True)
            yield Path("split.dwp").read_bytes()


def go_programs():
    source = Path(__file__).resolve().with_name("go_table.S")
    flags = "-nostdlib -static -s -Wl,-e0,-z,noseparate-code,-z,max-page-size=16,--build-id=none"
    for release in (16, 18, 20):
        words = ["gcc", *flags.split(), f"-DRELEASE={release}", source, "-o", "small"]
        subprocess.run(words, check=True)
        yield Path("small").read_bytes()


def main(sear, directory):
    sear = os.path.abspath(sear)
    os.chdir(directory)
    dump = jitdumps.HEADER + jitdumps.lines(9, 0x7000, [(0, 3, "a.js"), (4, 5, "\xff")])
    dump += jitdumps.unwinding(9, 11, jitdumps.FRAME_OF_16) + jitdumps.load(
        9, 0x7000, "f", bytes(11)
    )
    dump += jitdumps.move(9, 0x7000, 0x8000, 11)
    seeds = {name: [text.encode() for text in texts] for name, texts in TEXTS.items()}
    # The size of a recording chooses the command that reads it.
    seeds["recording"] = [
        data + bytes(more) for data in recordings(sear) for more in range(COMMANDS)
    ]
    seeds |= {"jitdump": [dump], "unwinding": list(binaries()), "dwp": list(packages())}
    seeds["records"] = [data + bytes(more) for data in newer_recordings() for more in range(3)]
    seeds["recording"] += seeds["records"]
    seeds["pprof"] = [made_up(), gzip.compress(made_up())]
    parts = struct.pack("=Q" + "QII" * 3, 7, 0, 1, 1, 0, 4, 2, 0, 8, 1)
    seeds["python"] = [parts + b"fa\0\x80\xdc\x80\0\xe8\2\xf0\1\1\1" + end for end in (b"", b"\0")]
    seeds |= debug_seeds()
    seeds["go"] = list(go_programs())
    for name, inputs in seeds.items():
        os.makedirs(name, exist_ok=True)
        for index, data in enumerate(inputs):
            Path(name, f"seed-{index}").write_bytes(data)


if __name__ == "__main__":
    main(*sys.argv[1:])
