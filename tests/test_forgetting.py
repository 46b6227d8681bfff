"""A live recording lets go of what has ended, and keeps the cache to its limit."""
import os
import re
import resource
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from support import ROOT, SEAR, compile_program, need_sampling, need_tracepoints, perf, record, run
from support import sear, stacks, wait_until

pytestmark = pytest.mark.costly_cases
MARK = b"0123456789abcdefghij"
RECORD = "record -o perf.data -e cpu-clock"


@pytest.fixture(autouse=True)
def own_cache(monkeypatch):
    monkeypatch.setenv("PERF_BUILDID_DIR", str(Path("cache").resolve()))
    monkeypatch.setenv("PERF_CONFIG", str(Path("config").resolve()))
    Path("config").touch()


@pytest.fixture(scope="module")
def churn(tmp_path_factory):
    output = tmp_path_factory.mktemp("churn") / "churn"
    return compile_program(ROOT / "bench/churn.c", f"-Wl,--build-id=0x{MARK.hex()}", output=output)


class Session:
    """A command of sear that watches a shell, to which the test gives lines."""

    def __init__(self, background, line):
        need_sampling()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with open("said", "w") as said:
            if line.startswith("top"):
                self.shell = background("sh", **pipes)
                words = [*line.split(), "-p", self.shell.pid]
                with open("shown", "w") as shown:
                    self.sear = background(SEAR, *words, stdout=shown, stderr=said)
                wait_until(lambda: "PerfTop" in Path("shown").read_text())
            else:
                self.sear = self.shell = background(SEAR, *line.split(), "sh", stderr=said, **pipes)

    def start(self, line):
        print(line, file=self.shell.stdin, flush=True)

    def do(self, line):
        self.start(f"{line}; echo done $?")
        assert self.shell.stdout.readline() == "done 0\n"

    def held(self):
        """The files in the test's folder that sear has open."""
        paths = []
        for link in Path(f"/proc/{self.sear.pid}/fd").iterdir():
            with suppress(FileNotFoundError):
                paths.append(os.readlink(link))
        return [path for path in paths if path.startswith(f"{Path.cwd()}/")]

    def wait_until_forgotten(self):
        """A binary that ends last is held, and then let go."""
        shutil.copy(shutil.which("cat"), "last")
        os.mkfifo("fifo")
        self.start("./last fifo")
        wait_until(lambda: any("/last" in path for path in self.held()))
        Path("fifo").write_text("")
        self.do("rm last fifo")
        wait_until(lambda: not any("/last" in path for path in self.held()))

    def end(self):
        self.shell.communicate()
        assert self.sear.wait() == 0
        return Path("said").read_text()


@pytest.mark.parametrize(
    "line",
    [
        RECORD,
        f"{RECORD} -g",
        f"{RECORD} -g --switch-output=1s",
        "record -o perf.data --wall",
        "top -e cpu-clock -g -z -d 0.1 --stdio",
        "trace -o calls",
    ],
)
def test_deleted_binaries_are_closed(churn, background, line):
    if line.startswith("trace"):
        need_tracepoints()
    session = Session(background, line)
    session.do(f"{churn} 20 0")
    session.wait_until_forgotten()
    assert not [path for path in session.held() if "(deleted)" in path or "/new-" in path]
    assert len(os.listdir(f"/proc/{session.sear.pid}/fd")) < 40 + 8 * os.cpu_count()
    session.end()


def test_the_end_of_a_file_lists_the_binaries_that_were_let_go(churn, background):
    # Paths so long that their list outgrows its room in memory.
    deep = "/".join(["d" * 250] * 12)
    os.makedirs(deep)
    session = Session(background, RECORD)
    session.do(f"(cd {deep} && {churn} 40 0 keep)")
    session.wait_until_forgotten()
    shutil.rmtree(deep)
    session.end()
    sampled = set(re.findall(r"/(new-\d+)\)", sear("script", "-F", "ip,dso").out))
    for tool in (sear, perf):
        listed = re.findall(r"/(new-\d+)$", tool("buildid-list").out, re.M)
        assert sorted(listed) == sorted(sampled) and len(sampled) > 25
    assert "work" in sear("report", "-s", "sym").out and "no symbol" not in sear("report").err


def test_notes_name_the_binaries_that_were_let_go(background):
    compile_program("inlined.c", "-s", output="stripped")
    compile_program("generates.c", output="node")
    session = Session(background, f"{RECORD} -g")
    session.do("./stripped && rm stripped && ./node")
    session.wait_until_forgotten()
    said = session.end()
    assert re.search(r"no symbol in \S+/stripped. It is stripped", said)
    assert re.search(r"no symbol in /tmp/perf-\d+.map. It is Node's generated code", said)


def test_stacks_stay_whole_when_other_binaries_take_the_place_of_forgotten_ones(background):
    Path("spins.c").write_text(
        '#include "spin.h"\n'
        "KEEP static void hot(void) { volatile char room[SIZE]; room[0] = 0; SPIN(0.1); }\n"
        "int main(void) { hot(); NOT_TAIL(); }"
    )
    for size in (1000, 2000):
        compile_program(Path("spins.c").resolve(), f"-DSIZE={size}", output=f"frame{size}")
    session = Session(background, f"{RECORD}:u -g")
    session.do("./frame1000")
    session.wait_until_forgotten()
    session.do("./frame2000 && ./frame1000")
    session.end()
    for comm in ("frame1000", "frame2000"):
        in_hot = [stack for stack in stacks("--comms", comm) if stack[0] == "hot"]
        assert {(stack[1], stack[-1]) for stack in in_hot} == {("main", "_start")}


def test_a_process_outlives_the_exit_that_its_thread_exec_records(background):
    Path("execs.c").write_text(
        "#include <pthread.h>\n#include <unistd.h>\n"
        'static void *run(void *x) { execl("/bin/sh", "sh", x); return x; }\n'
        "int main(void) { pthread_t t; pthread_create(&t, 0, run, 0); pause(); }"
    )
    program = compile_program(Path("execs.c").resolve())
    spinner = compile_program("inlined.c")
    session = Session(background, f"{RECORD} -g --switch-output=signal")
    session.start(f"exec {program}")
    wait_until(lambda: str(program) in session.held())
    session.wait_until_forgotten()
    assert str(program) not in session.held()
    session.sear.send_signal(signal.SIGUSR2)
    wait_until(lambda: list(Path().glob("perf.data.2*")))
    session.do(spinner)
    session.end()
    last = max(Path().glob("perf.data.2*"))
    shell = os.path.realpath("/bin/sh")
    assert shell in sear("script", "-i", last, "--show-mmap-events").out.split("/inlined")[0]


def test_running_out_of_descriptors_is_never_silent():
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))

    most = 48 + 4 * os.cpu_count()
    Path("waits.c").write_text("#include <unistd.h>\nint main(void) { return sleep(1); }")
    program = compile_program(Path("waits.c").resolve(), f"-Wl,--build-id=0x{MARK.hex()}")
    for index in range(most // 2):
        Path(f"copy{index}").write_bytes(program.read_bytes().replace(MARK, b"%20d" % index))
        Path(f"copy{index}").chmod(0o755)
    # Each is deleted before it runs, so only a descriptor can keep it.
    script = "for f in copy*; do (exec 3<$f; rm $f; exec /dev/fd/3) & done; wait"
    said = record("-q", "--buildid-all", "sh", "-c", script, preexec_fn=limit).err
    assert said.count("run out of file descriptors") == 1 and "ulimit -Hn" in said


def cached_names():
    return {line.split()[1] for line in sear("buildid-cache", "-l").out.splitlines()}


def cache_size():
    return sum(path.stat().st_size for path in Path("cache").rglob("elf"))


def test_the_cache_keeps_to_its_limit_while_recording(churn, background):
    limit = 10 * churn.stat().st_size
    Path("config").write_text(f"[buildid]\nmax-size = {limit}\n")
    # Every stack goes through libc, which is too large for that limit.
    session = Session(background, f"{RECORD}:u -g -F 4000")
    session.do(f"{churn} 30 0 keep")
    session.wait_until_forgotten()
    assert "has reached its limit" in Path("said").read_text()
    assert 0 < cache_size() <= limit
    said = session.end()
    assert "entries removed from the cache" in said
    assert re.search(r"was not cached: it has \S+ MB, and the limit buildid.max-size", said)


def test_the_usual_limit_removes_only_what_recordings_have_added():
    names = ("by_perf", "added", "claimed", "reused", "recorded", "new")
    programs = {
        name: compile_program("inlined.c", f"-Wl,--build-id=0x{index:040x}", output=name)
        for index, name in enumerate(names, 1)
    }
    perf("--buildid-dir", Path("cache").resolve(), "buildid-cache", "-a", programs["by_perf"])
    assert str(programs["by_perf"]) in cached_names()
    sear("buildid-cache", "-a", programs["added"])
    record("sh", "-c", "./by_perf & ./claimed & ./reused & ./recorded; wait")
    sear("buildid-cache", "-a", programs["claimed"])
    for name in names[:-1]:
        entry = next(Path(f"cache{programs[name]}").iterdir())
        with open(entry / "debug", "w") as sparse:
            sparse.truncate(5 << 30)
        for mark in entry.glob("evictable"):
            os.utime(mark, (1000, 1000))
        # An earlier release touches an entry that it uses, and knows of no mark.
        os.utime(entry, (1000, 1000 + (name == "reused")))
    said = record("./new").err
    assert "limit of 4096.0 MB" in said and "entries removed from the cache: 1," in said
    assert {name for name in names if str(programs[name]) in cached_names()} == {
        "by_perf",
        "added",
        "claimed",
        "reused",
        "new",
    }


def test_a_write_error_at_a_switch_ends_the_recording(threads):
    need_sampling()
    # With --overwrite, the samples are first written at the switch.
    line = f"trap '' XFSZ; ulimit -f 16; exec {SEAR} {RECORD} -N --overwrite --switch-output=1s"
    done = run("sh", "-c", f"{line} {threads} 100", status=1)
    assert "File too large" in done.err and "Dump" not in done.err and "Captured" not in done.err
