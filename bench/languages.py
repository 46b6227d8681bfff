"""Real programs in four languages: how many stacks are right, and what they cost."""
import collections
import os
import re
import shutil
import statistics
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path

FETCH = Path(__file__).resolve().parent.parent / "tools" / "fetch_runtime.py"
TURNS = 5
LIBRARY = Path("/usr/lib/python3.11")
# A style checker, on a part of the standard library.
CHECK_STYLE = f"""
import contextlib, io, sys, time
sys.path.append("/usr/lib/python3/dist-packages")
import pycodestyle
start = time.monotonic()
with contextlib.redirect_stdout(io.StringIO()):
    pycodestyle.StyleGuide().check_files(["{LIBRARY}/asyncio", "{LIBRARY}/email", "{LIBRARY}/xml"])
open("seconds.txt", "w").write(str(time.monotonic() - start))
"""
TYPESCRIPT = "/usr/share/nodejs/typescript"
JAVA_MODULE = "java.sql.rowset"
# A cut, code without a name, or an interpreter that no frame of its language stands for. V8's has
# no frame yet while it is innermost or calls its runtime.
FAULT = re.compile(
    r"\[cut\]|\(/tmp/perf-|\[unknown\] \((\[unknown\]|\S*/gofmt)|EvalFrameDefault"
    r"|^(?!.*CEntry).+\n.*InterpreterEntryTrampoline",
    re.M,
)


def output(*words: str | Path) -> str:
    done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    return done.stdout


def fetch(name: str) -> Path:
    return Path(output(sys.executable, FETCH, name).strip()) / "bin"


def javac(program: Path) -> list[str | Path]:
    """Compiles one module of the JDK."""
    with zipfile.ZipFile(fetch("java25") / "../lib/jvm/lib/src.zip") as sources:
        names = [name for name in sources.namelist() if name.startswith(JAVA_MODULE + "/")]
        sources.extractall("java", names)
    shutil.rmtree("classes", ignore_errors=True)
    files = [f"java/{name}" for name in names if name.endswith(".java") and "-info" not in name]
    module = f"--patch-module={JAVA_MODULE}=java/{JAVA_MODULE}"
    return [program, "-nowarn", "-implicit:none", module, "-d", "classes", *files]


def tsc(node: Path) -> list[str | Path]:
    """Checks the compiler's own declarations."""
    options = ["--noEmit", "--lib", "es2020,dom", "--typeRoots", "/nonexistent"]
    return [node, f"{TYPESCRIPT}/bin/tsc", *options, f"{TYPESCRIPT}/lib/typescript.d.ts"]


def gofmt(root: Path) -> list[str | Path]:
    """A stripped copy, on the compiler's largest package."""
    output("strip", root / "bin" / "gofmt", "-o", "gofmt")
    return ["./gofmt", "-l", *sorted(root.glob("src/cmd/compile/internal/ssa/*.go"))]


def workloads() -> Iterator[tuple[str, list[str | Path]]]:
    Path("check_style.py").write_text(CHECK_STYLE)
    yield "Python 3.11, pycodestyle", ["/usr/bin/python3", "check_style.py"]
    yield "Python 3.15, pycodestyle", [fetch("python3.15") / "python", "check_style.py"]
    if found := shutil.which("javac"):
        yield "The system's Java, javac", javac(Path(found))
    yield "Java 25, javac", javac(fetch("java25") / "javac")
    if found := shutil.which("node"):
        yield "The system's Node, tsc", tsc(Path(found))
    yield "Node 26, tsc", tsc(fetch("node26") / "node")
    yield "Go 1.19, gofmt", gofmt(Path("/usr/lib/go-1.19"))
    yield "Go 1.26, gofmt", gofmt(fetch("go1.26").parent / "go")


def recorder(sear: str) -> list[str]:
    return [sear, "record", "-q", "-g", "-e", "cpu-clock", "-F", "1000", "-o", "language.data"]


def samples(sear: str) -> list[str]:
    words = ["script", "-i", "language.data", "-F", "ip,sym,dso", "--no-inline"]
    return output(sear, *words).strip().split("\n\n")


def languages(sear: str) -> None:
    print("\nStacks that are whole and named (99%), and the slowdown at 1,000 Hz")
    os.environ.pop("NODE_EXTRA_CA_CERTS", None)
    for label, words in workloads():
        times: dict[bool, list[float]] = {False: [], True: []}
        for recorded in [False, True] * TURNS:
            output(
                *(recorder(sear) if recorded else []),
                "/usr/bin/time",
                "-f%e",
                "-otimes.txt",
                *words,
            )
            times[recorded].append(float(Path("times.txt").read_text().split()[-1]))
        found = samples(sear)
        right = sum(not FAULT.search(sample) for sample in found) / len(found)
        slowdown = statistics.median(times[True]) / statistics.median(times[False]) - 1
        print(f"{label:26} {right:7.2%} of {len(found):5}, {slowdown:+.1%}", flush=True)


def shares(innermost: list[tuple[list[str], int]]) -> dict[str, float]:
    """Of each function that is the innermost one in Python."""
    sums: collections.Counter[str] = collections.Counter()
    for names, count in innermost:
        sums.update({name.rpartition(".")[2]: count for name in names[:1]})
    return {name: count / sums.total() for name, count in sums.items()}


def py_spy(sear: str) -> None:
    print("\nAgainst py-spy --native at 1,000 Hz (the same shares, and less slowdown)")
    program = ["/usr/bin/python3", "check_style.py"]
    spy = [f"{fetch('py-spy')}/py-spy", "record", "--native", "-r1000", "-fraw", "-ospy.txt", "--"]
    ways: dict[str, list[str | Path]] = {"alone": [], "sear": [*recorder(sear)], "py-spy": [*spy]}
    times = collections.defaultdict(list)
    Path("check_style.py").write_text(CHECK_STYLE)
    for label, words in [*ways.items()] * 3:
        output(*words, *program)
        times[label].append(float(Path("seconds.txt").read_text()))
    for label in "sear", "py-spy":
        slowdown = statistics.median(times[label]) / statistics.median(times["alone"]) - 1
        print(
            f"{label:7} slows the workload by {slowdown:.1%}"
            + " (not as root)" * bool(os.geteuid())
        )
    ours = shares([(re.findall(r" (\S+) \(\S+\.py\)", text), 1) for text in samples(sear)])
    lines = (line.rpartition(" ") for line in Path("spy.txt").read_text().splitlines())
    theirs = shares(
        [(re.findall(r"([^;\s]+) \(\S+\.py:\d+\)", a)[::-1], int(n)) for a, _, n in lines]
    )
    for name in sorted(ours, key=lambda name: -ours[name])[:5]:
        print(f"{name:36} sear {ours[name]:5.1%}, py-spy {theirs.get(name, 0):5.1%}")
    widest = max(abs(ours.get(name, 0) - theirs.get(name, 0)) for name in {*ours, *theirs})
    print(f"No function's share differs by more than {widest * 100:.1f} points")
