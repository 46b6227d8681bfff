"""Whether descriptors, memory and CPU time stay level while binaries and threads come and go.

SOAK_SECONDS sets the length. All the commands watch one workload at the same time.
"""
import os
import signal
import subprocess
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

INTERVALS = 10
BINARIES_A_SECOND = 20
CACHE_LIMIT = "20M"
MARK = b"0123456789abcdefghij"
COMMANDS = {
    "record": "record -e cpu-clock -o flat.data",
    "record -g": "record -e cpu-clock -g -o stacks.data",
    "record --wall": "record --wall -o wall.data",
    "--switch-output": "record -e cpu-clock -g --switch-output=10s --switch-max-files=2 -o part",
    "top -g": "top -e cpu-clock -g --stdio",
    "trace": "trace",
    "agent": "agent --store soak.db --spool spool",
}


def heap_megabytes(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("RssAnon:")[2].split()[0]) / 1024


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def megabytes_in(directory: Path) -> float:
    total = 0
    for folder, _, names in os.walk(directory):
        for name in names:
            with suppress(FileNotFoundError):
                total += os.lstat(os.path.join(folder, name)).st_size
    return total / 2**20


def watch(pids: list[int], seconds: float, cache: Path) -> None:
    print(f"{'':7}" + "".join(f"{name:>20}" for name in COMMANDS) + f"{'cache':>9}")
    start, step = time.monotonic(), seconds / INTERVALS
    before = [cpu_seconds(pid) for pid in pids]
    for interval in range(1, INTERVALS + 1):
        most = [0] * len(pids)
        while time.monotonic() < start + interval * step:
            most = [max(n, len(os.listdir(f"/proc/{pid}/fd"))) for n, pid in zip(most, pids)]
            time.sleep(0.3)
        now = [cpu_seconds(pid) for pid in pids]
        cells = (
            f"{count:6} {heap_megabytes(pid):4.1f} MB {(after - earlier) / step:5.1%}"
            for pid, count, earlier, after in zip(pids, most, before, now)
        )
        print(f"{interval * step:5.0f} s{''.join(cells)}{megabytes_in(cache):6.1f} MB", flush=True)
        before = now


def build_churn(output: Path) -> None:
    flags = ["-O2", "-pthread", f"-Wl,--build-id=0x{MARK.hex()}"]
    subprocess.run(["gcc", *flags, Path(__file__).with_name("churn.c"), "-o", output], check=True)


def soak(sear: str) -> None:
    seconds = float(os.environ.get("SOAK_SECONDS", 600))
    print(
        f"\nEach second {BINARIES_A_SECOND} new binaries with generated code, and 100 threads:"
        f" most descriptors, heap and share of a core (all level; cache near {CACHE_LIMIT})"
    )
    with tempfile.TemporaryDirectory(dir=".") as name, ExitStack() as running:
        home = Path(name).resolve()
        (home / ".perfconfig").write_text(f"[buildid]\nmax-size = {CACHE_LIMIT}\n")

        def start(*words: str) -> int:
            process = subprocess.Popen(
                words,
                cwd=home,
                env={**os.environ, "HOME": str(home)},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            running.enter_context(process)
            running.callback(process.send_signal, signal.SIGTERM)
            return process.pid

        build_churn(home / "churn")
        rounds = int(seconds + 60) * BINARIES_A_SECOND
        churn = start("./churn", str(rounds), str(1000 // BINARIES_A_SECOND))
        pids = [start(sear, *line.split(), "-p", str(churn)) for line in COMMANDS.values()]
        watch(pids, seconds, home / ".debug")
