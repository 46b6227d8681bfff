"""Writes inputs from which the fuzzers start, a directory for each target.

usage: seeds.py SEAR DIRECTORY
"""
import os
import shutil
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

import jitdumps  # noqa: E402
from generator import CONTEXT_USER, FIELDS, Event, Recording  # noqa: E402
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


def binaries():
    no_tables = " -fno-asynchronous-unwind-tables -fno-unwind-tables"
    builds = [("gcc", name, "") for name in ("dynamic_frames", "own_trampoline", "prologues")]
    builds += [("gcc", name, no_tables) for name in ("dynamic_frames", "odd_assembly", "no_return")]
    if shutil.which(ARM64_COMPILER):
        builds += [(ARM64_COMPILER, name, no_tables) for name in ("dynamic_frames", "no_return")]
    for compiler, name, more in builds:
        flags = "-Os -nostdlib -shared -fPIC -Wl,-z,noseparate-code,-z,max-page-size=16,-z,norelro"
        subprocess.run(
            [compiler, *(flags + more).split(), PROGRAMS / f"{name}.c", "-o", "small.so"],
            check=True,
        )
        data = Path("small.so").read_bytes()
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
    seeds["go"] = list(go_programs())
    for name, inputs in seeds.items():
        os.makedirs(name, exist_ok=True)
        for index, data in enumerate(inputs):
            Path(name, f"seed-{index}").write_bytes(data)


if __name__ == "__main__":
    main(*sys.argv[1:])
