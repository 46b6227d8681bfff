"""Signals, priority and limits of sear's own process, and one writer to a recording."""
import fcntl
import os
import resource
import signal
import struct
import subprocess
import termios
from pathlib import Path

import pytest
from generator import Event, Recording
from support import (
    ROOT,
    SEAR,
    need,
    need_root,
    need_sampling,
    need_tracepoints,
    record,
    run,
    sample_count,
    sear,
    wait_until,
)

RECORD = ["record", "-N", "-e", "cpu-clock"]
STAT = ["stat", "-e", "task-clock"]
WAITING = "echo $$ > pid.new; mv pid.new pid; exec sleep 100"
SPINNING = "echo $$ > pid.new; mv pid.new pid; while :; do :; done"
REFUSAL = "another process is writing a recording to x. Wait for it to end"


def default_signals():
    for number in (signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2):
        signal.signal(number, signal.SIG_DFL)


@pytest.fixture
def start(background):
    """Starts sear, and returns once its workload has written its pid."""
    need_sampling()

    def starter(*words, **options):
        options.setdefault("stderr", subprocess.PIPE)
        process = background(SEAR, *words, preexec_fn=default_signals, **options)
        wait_until(Path("pid").exists)
        process.workload = Path("/proc", Path("pid").read_text().strip())
        return process

    return starter


def stop(process, number=signal.SIGTERM):
    process.send_signal(number)
    assert process.wait(60) == 128 + number
    assert not process.workload.exists()
    return process.stderr.read().decode() if process.stderr else None


@pytest.mark.parametrize("name", "HUP QUIT USR1 ALRM XCPU PROF VTALRM IO PWR RTMIN".split())
def test_any_signal_stops_the_recorder_in_good_order(start, name):
    recorder = start(*RECORD, "-o", "x", "sh", "-c", WAITING)
    assert "Captured and wrote" in stop(recorder, signal.Signals[f"SIG{name}"])
    assert "not finished" not in sear("evlist", "-i", "x").err


def test_the_recorder_passes_over_sigusr2(start):
    recorder = start(*RECORD, "-o", "x", "sh", "-c", WAITING)
    recorder.send_signal(signal.SIGUSR2)
    assert b"SIGUSR2 does nothing without --switch-output" in recorder.stderr.readline()
    assert "Captured and wrote" in stop(recorder)


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGUSR2, signal.SIGQUIT])
def test_any_signal_stops_stat_with_its_counts(start, number):
    assert "task-clock" in stop(start(*STAT, "sh", "-c", WAITING), number)


def test_any_signal_stops_trace_with_its_summary(start):
    need_tracepoints()
    stop(start("trace", "-s", "-o", "log", "sh", "-c", WAITING), signal.SIGUSR2)
    assert "Summary of events" in Path("log").read_text()


@pytest.mark.parametrize("option", ["--pre", "--post"])
def test_a_signal_ends_the_commands_around_stat(start, option):
    counter = start(*STAT, option, WAITING, "true")
    counter.terminate()
    assert counter.wait(60) == 1
    assert f"{option} failed with status 143" in counter.stderr.read().decode()
    assert not counter.workload.exists()


def test_a_signal_leaves_the_terminal_of_top_restored(terminal, spinning):
    need_sampling()
    t = terminal("top", "-e", "cpu-clock", "-p", spinning.pid)
    os.kill(t.shows("? help").process(), signal.SIGUSR1)
    t.shows("status=138").is_restored()


@pytest.fixture
def small_pipe():
    """A pipe of one page, which nobody reads: its ends."""
    ends = os.pipe()
    fcntl.fcntl(ends[0], fcntl.F_SETPIPE_SZ, 1)
    yield ends
    for end in ends:
        os.close(end)


def fill(pipe):
    """From now on no write to it ends. This uses flags of its own."""
    end = os.open(f"/proc/self/fd/{pipe[1]}", os.O_WRONLY | os.O_NONBLOCK)
    with pytest.raises(BlockingIOError):
        while True:
            os.write(end, b"x")
    os.close(end)


def unread(end):
    return struct.unpack("i", fcntl.ioctl(end, termios.FIONREAD, bytes(4)))[0]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_the_recorder_stops_while_its_reader_is_stalled(start, background, small_pipe, number):
    reader = background("cat", stdin=small_pipe[0], stdout=subprocess.DEVNULL)
    recorder = start(*RECORD, "-o", "-", "sh", "-c", SPINNING, stdout=small_pipe[1])
    reader.kill()
    reader.wait()
    fill(small_pipe)
    assert "the reader of standard output took nothing" in stop(recorder, number)


def test_stat_stops_while_its_reader_is_stalled(start, small_pipe):
    fill(small_pipe)
    stop(start(*STAT, "-I", 10, "sh", "-c", WAITING, stderr=small_pipe[1]))


def test_a_reader_that_goes_on_gets_all_after_a_signal(start, background, small_pipe):
    with open("x", "wb") as copy:
        background("cat", stdin=small_pipe[0], stdout=copy)
    recorder = start(*RECORD, "-o", "-", "sh", "-c", SPINNING, stdout=small_pipe[1])
    assert "Captured and wrote" in stop(recorder)


def test_the_recorder_stops_while_its_fifo_has_no_reader(background):
    need_sampling()
    os.mkfifo("fifo")
    recorder = background(SEAR, *RECORD, "-o", "fifo", "true", stderr=subprocess.PIPE)
    wait_until(Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text)
    recorder.terminate()
    assert recorder.wait(60) > 0
    assert b"nothing has opened the FIFO fifo" in recorder.stderr.read()


@pytest.mark.parametrize("options, usual", [([], 1), (["-z"], 2)])
def test_the_copier_and_the_compressor_keep_the_usual_priority(options, usual):
    if os.nice(0) or run("nice", "-n", -20, "nice").out != "-20\n":
        pytest.skip("priorities cannot be raised from 0 here")
    script = "cut -d' ' -f19 /proc/$PPID/stat /proc/$PPID/task/*/stat"
    main, *threads = record(*options, "sh", "-c", script).out.split()
    assert main == "-20" and threads.count("0") == usual and set(threads) == {"0", "-20"}


def test_each_workload_gets_the_limit_that_sear_was_given():
    need_sampling()

    def lower():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 500))

    done = sear(*STAT, "-r", 2, "sh", "-c", "ulimit -n; ulimit -Hn", preexec_fn=lower)
    assert done.out.split() == ["64", "500"] * 2


@pytest.mark.parametrize("first", [RECORD, ["stat", "record", *STAT[1:]]])
def test_a_second_writer_is_refused(start, first):
    record("-N", "true")
    Path("x").write_text("earlier")
    writer = start(*first, "-o", "x", "sh", "-c", WAITING)
    for words in (
        [*RECORD, "-o", "x", "touch", "ran"],
        [*RECORD, "-o", "x", "--timestamp-filename", "touch", "ran"],
        ["stat", "record", *STAT[1:], "-o", "x", "touch", "ran"],
        ["inject", "-i", "perf.data", "-o", "x"],
        [*STAT, "-o", "x", "touch", "ran"],
        ["list", "-o", "x"],
    ):
        assert REFUSAL in sear(*words, status=1).err
    stop(writer)
    assert not Path("ran").exists() and Path("x.old").read_text() == "earlier"
    assert not sear("evlist", "-i", "x").err


def test_of_many_recorders_at_once_one_wins(background):
    need_sampling()
    Path("x").write_text("earlier")
    words = [SEAR, *RECORD, "-o", "x", "sh", "-c", WAITING]
    recorders = [background(*words, stderr=subprocess.PIPE) for _ in range(6)]
    wait_until(lambda: Path("pid").exists() and [r.poll() for r in recorders].count(1) == 5)
    for recorder in recorders:
        refused = recorder.poll()
        recorder.terminate()
        assert (REFUSAL if refused else "Captured") in recorder.communicate()[1].decode()
    assert Path("x.old").read_text() == "earlier"


def test_the_name_stays_taken_from_one_switched_file_to_the_next(start):
    recorder = start(*RECORD, "-o", "x", "--switch-output", "sh", "-c", WAITING)
    for _ in range(2):
        recorder.send_signal(signal.SIGUSR2)
        assert b"Dump x." in recorder.stderr.readline()
        assert REFUSAL in sear(*RECORD, "-o", "x", "true", status=1).err
    stop(recorder)
    assert [len(name) for name in os.listdir() if name != "pid"] == [len("x.") + 16] * 3


def test_a_killed_recorder_leaves_no_lock(start):
    recorder = start(*RECORD, "-o", "x", "sh", "-c", WAITING)
    recorder.kill()
    recorder.wait()
    try:
        sear(*RECORD, "-o", "x", "true")
    finally:
        os.kill(int(recorder.workload.name), signal.SIGKILL)


def many_samples(count):
    recording = Recording(Event())
    for time in range(count):
        recording.sample(0x1000, time + 1)
        if time % 1000 == 0:
            recording.end_round()
    recording.write()


def test_a_file_that_shrinks_between_two_passes_is_an_error(background, small_pipe):
    many_samples(60_000)
    words = ["inject", "-b", "-i", "perf.data", "-o", "-"]
    reader = background(SEAR, *words, stdout=small_pipe[1], stderr=subprocess.PIPE)
    wait_until(lambda: unread(small_pipe[0]))
    os.truncate("perf.data", 4096)
    background("cat", stdin=small_pipe[0], stdout=subprocess.DEVNULL)
    assert reader.wait(60) == 1
    assert b"perf.data became shorter while it was being read" in reader.stderr.read()


def test_a_memory_dump_says_that_a_missing_data_source_is_not_available():
    many_samples(1)
    assert sear("mem", "report", "-D").out.splitlines()[1].split()[5] == "0x5080021"


def cached(directory):
    return list(Path(directory).glob(".build-id/*/*"))


@pytest.mark.parametrize("way", ["setting", "variable", "option"])
def test_a_tilde_in_the_place_of_the_cache_is_the_home_directory(monkeypatch, loop, way):
    os.mkdir("home")
    monkeypatch.setenv("HOME", os.path.abspath("home"))
    if way == "setting":
        Path("home/.perfconfig").write_text("[buildid]\ndir = ~/x\n")
    elif way == "variable":
        monkeypatch.setenv("PERF_BUILDID_DIR", "~/x")
    sear(*["--buildid-dir=~/x"] * (way == "option"), "buildid-cache", "--add", loop)
    assert cached("home/x") and os.listdir() == ["home"]


def test_a_tilde_of_nobody_known_is_refused():
    done = sear("--buildid-dir=~no-such-user/x", "buildid-cache", "--list", status=1)
    assert "the user no-such-user has no home directory" in done.err


def with_users(users, home, *words, **options):
    """Runs sear with a list of users of our own, and with HOME empty or, for None, not set."""
    need_root()
    need("unshare")
    if run("unshare", "-m", "true", status=None).returncode:
        pytest.skip("mount namespaces are not allowed here")
    Path("passwd").write_text(users)
    setting = ["-u", "HOME"] if home is None else [f"HOME={home}"]
    script = 'mount --bind passwd /etc/passwd && exec "$@"'
    return run("unshare", "-m", "sh", "-c", script, "sh", "env", *setting, SEAR, *words, **options)


@pytest.mark.parametrize("home", [None, ""])
def test_without_home_the_list_of_users_gives_the_cache(loop, home):
    with_users(f"root:x:0:0::{os.getcwd()}/listed:/bin/sh\n", home, "buildid-cache", "--add", loop)
    assert cached("listed/.debug") and not Path(".debug").exists()


def test_without_any_home_directory_there_is_no_cache(loop):
    need_sampling()
    users, advice = "root:x:0:0:::/bin/sh\n", "Set HOME or PERF_BUILDID_DIR"
    assert advice in with_users(users, None, "buildid-cache", "--add", loop, status=1).err
    assert advice in with_users(users, None, "record", "-e", "cpu-clock", "-o", "x", "true").err
    assert not Path(".debug").exists()


def test_each_size_is_taken_as_people_write_it(monkeypatch):
    Path("config").write_text("[buildid]\nmax-size = 1.5 GB\n[call-graph]\ndump-size = 4KiB\n")
    monkeypatch.setenv("PERF_CONFIG", "config")
    record("--max-size=2GB", "-m", "0.5MB", "--call-graph", "dwarf,1.5k", "true")
    assert "sample_stack_user: 1536" in sear("evlist", "-v").out
    record("--call-graph", "dwarf", "true")
    assert "sample_stack_user: 4096" in sear("evlist", "-v").out
    sear("buildid-cache", "--max-size", "1.5G")
    done = record("--switch-output=1.5gb", "--max-size=0.01M", "sh", "-c", SPINNING)
    assert "size limit is reached" in done.err
    assert sample_count("-i", *Path().glob("perf.data.2*")) < 1000


def test_the_layer_check_keeps_the_process_to_cmd():
    for layer in ("cmd", "replay"):
        Path("src", layer).mkdir(parents=True)
        Path("src", layer, "a.c").write_text(
            '/* exit(1) */\nvoid f(void)\n{\n\tg("raise()");\n\tg(stderr);\n\t_exit(1);\n}\n'
        )
    assert run("python3", ROOT / "tools/check_layers.py", "src", status=1).err.splitlines() == [
        "src/replay/a.c:5: only cmd may print through a global, as stderr does",
        "src/replay/a.c:6: only cmd may end the process, as _exit does",
    ]
