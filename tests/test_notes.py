"""A note agrees with the report, gives the true cause, and has a remedy that works."""
import os
import re
import resource
import shutil
import sys
from pathlib import Path

import pytest
from generator import CONTEXT_USER, KERNEL_BASE, Event, Recording
from support import NOBODY, addresses, compile_program, need, need_root, perf, record, rows, run
from support import sample_count, sampling_error, sear, shares

pytestmark = pytest.mark.costly_cases
CUT = 0xFFFFFFFFFFFFF000
LIBRARY = 0x7F0000000000
STACKS = "IDENTIFIER IP TID TIME PERIOD CALLCHAIN"


def notes(*words):
    return sear("report", *words).err


def add_stack(recording, address, cut=False, **more):
    recording.sample(address, 1, chain=[CONTEXT_USER, address, *[CUT] * cut], **more)


@pytest.mark.parametrize("name", ["wall-clock", "offcpu-time"])
def test_one_long_wait_outweighs_many_samples(loop, name):
    hot = addresses(loop)["hot"]
    recording = Recording(Event(name, STACKS)).load(loop)
    for _ in range(1000):
        add_stack(recording, hot, period=1000)
    add_stack(recording, hot, cut=True, period=405_000)
    recording.write()
    report = sear("report", "-g", "none", "-s", "sym")
    assert [row[0] for row in rows(report.out) if "[cut]" in row[-1]] == ["28.83%"]
    for said in (report.err, sear("export", "--format=html").out):
        assert "Note: 28.8% of the stacks are cut" in said


def test_many_light_samples_and_one_ordinary_sample_get_no_note(loop):
    hot = addresses(loop)["hot"]
    for count, period, others in ((500, 1, 100), (1, 1000, 10)):
        recording = Recording(Event(fields=STACKS)).load(loop)
        for _ in range(others):
            add_stack(recording, hot, period=1000)
        for _ in range(count):
            add_stack(recording, hot, cut=True, period=period)
        recording.write()
        assert not notes()


def test_each_event_has_its_own_shares(loop):
    events = Event(fields=STACKS), Event("page-faults", STACKS, config=2)
    recording = Recording(*events).load(loop)
    recording.mmap(1, LIBRARY, 0x1000, "/gone/library.so")
    for _ in range(10):
        add_stack(recording, addresses(loop)["hot"], period=10**9)
        add_stack(recording, addresses(loop)["hot"], period=3, event=1)
        add_stack(recording, LIBRARY, cut=True, period=1, event=1)
    recording.write()
    assert "for page-faults, 25.0% of the stacks are cut" in notes()
    assert "for page-faults, 25.0% of the profile has no symbol in /gone/library.so" in notes()
    assert "cpu-clock" not in notes()


@pytest.mark.parametrize("words", ["", "--comms=other", "--comms=other --percentage=relative"])
def test_a_share_is_the_reports_own_under_filters(loop, words):
    recording = Recording().load(loop).load(loop, "other", pid=2)
    recording.mmap(2, LIBRARY, 0x1000, "/gone/library.so")
    recording.sample(addresses(loop)["hot"], 1, period=600)
    recording.sample(addresses(loop)["hot"], 1, period=300, pid=2)
    recording.sample(LIBRARY, 1, period=100, pid=2)
    recording.write()
    share = shares("-s", "dso", *words.split())["library.so"]
    assert share == (25 if "relative" in words else 10)
    assert f"Note: {share:.1f}% of the profile has no symbol" in notes(*words.split())
    assert not notes("--comms=loop") and not notes("--dsos=loop")


def test_the_recorder_and_the_report_agree_on_a_wall_clock_profile():
    program = compile_program("waiter.c", "-s")
    said = sear("record", "-N", "-o", "perf.data", "--wall", "-e", "cpu-clock", program).err
    pattern = r"Note: \S+% of the profile has no symbol in \S+waiter\."
    assert re.findall(pattern, said) == re.findall(pattern, notes()) != []


def recording_in(path, *others, offset=0x1000):
    """All of its samples lie in one mapping."""
    recording = Recording(Event(fields=STACKS))
    recording.comm(1, "program")
    for index, each in enumerate((path, *others)):
        recording.mmap(1, LIBRARY + (index << 28), 1 << 28, each)
    for _ in range(10):
        add_stack(recording, LIBRARY + offset, cut=True, period=1000)
    recording.write()


@pytest.mark.parametrize(
    "files, runtime",
    [
        ("/usr/bin/java /jdk/lib/server/libjvm.so", "Java"),
        ("/usr/bin/python3.11 /jdk/lib/server/libjvm.so", "Java"),
        ("/usr/bin/node", "Node"),
        ("/usr/bin/editor /usr/lib/libnode.so.108", "Node"),
        ("/usr/bin/python3.12", "Python"),
        ("/usr/bin/uwsgi /usr/lib/libpython3.12.so.1.0", "Python"),
        ("/home/java/node/python/node_exporter", None),
    ],
)
def test_advice_on_generated_code_fits_the_runtime(files, runtime):
    recording_in("//anon", *files.split())
    signs = {"Java": r"Java\b|-XX", "Node": "Node|--perf-basic", "Python": "Python|-X perf"}
    for start in ("% end in", "no symbol in"):
        (line,) = (line for line in notes("--symfs=.").splitlines() if start in line)
        assert [name for name in signs if re.search(signs[name], line)] == [runtime] * bool(runtime)


def remove_map():
    Path(f"/tmp/perf-{sear('script', '-F', 'pid').out.split()[0]}.map").unlink()


@pytest.mark.parametrize(
    "runtime, source, text, options",
    [
        (
            "java",
            "Fib.java",
            "class Fib { static long fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }"
            " public static void main(String[] a) { for (int i = 0; i < 10; i++) fib(35); } }",
            r"-XX:\+\w+",
        ),
        (
            "node",
            "fib.js",
            "const fib = n => n < 2 ? n : fib(n-1) + fib(n-2); fib(35)",
            r"--perf\S+\w",
        ),
    ],
    ids=["java", "node"],
)
@pytest.mark.slow
def test_the_options_that_a_note_gives_bring_names(runtime, source, text, options):
    need(runtime)
    Path(source).write_text(text)
    said = record(runtime, source).err
    assert "has no map" in said
    assert "has no map" not in record(runtime, *re.findall(options, said), source).err
    remove_map()
    assert any("fib" in name for name in shares("-s", "sym"))


def test_generated_code_in_python_and_in_a_program_of_its_own():
    library = compile_program("generates.c", "-shared", "-fPIC", output="generates.so")
    script = f"import ctypes; ctypes.CDLL('{library}').generate_and_spin(0)"
    said = record("-g", sys.executable, "-c", script).err
    assert "Python writes one" in said and "-XX" not in said and "node" not in said
    program = compile_program("generates.c")
    assert "START SIZE NAME" in record(program).err
    assert "no symbol in /tmp/perf-" not in record(program, "map").err
    remove_map()
    assert "[.] generated_loop" in shares("-s", "sym")


@pytest.mark.parametrize(
    "path, advice",
    [
        ("/usr/lib/x86_64-linux-gnu/libz.so.1", "debug package, or report with --debuginfod"),
        ("/lib64/libz.so.1", "debug package, or report with --debuginfod"),
        ("/bin/gzip", "debug package, or report with --debuginfod"),
        ("/home/me/venv/lib/python3.11/site-packages/fast.so", "from whoever made it"),
        ("/usr/local/bin/mine", "without -s"),
        ("/home/me/library/mine", "without -s"),
    ],
)
def test_who_has_stripped_it(loop, path, advice):
    Path(f"root{path}").parent.mkdir(parents=True)
    run("strip", loop, "-o", f"root{path}")
    recording_in(path, offset=addresses(loop)["hot"] - 0x400000)
    said = notes("--symfs=root")
    assert advice in said and ("without -s" in said) == (advice == "without -s")


@pytest.mark.parametrize(
    "link, advice", [("mine.debug", "Put its mine.debug beside it"), ("0a" * 19, "debug package")]
)
def test_a_debug_link_shows_where_the_symbols_went(loop, link, advice):
    run("objcopy", "--only-keep-debug", loop, link)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={link}", loop, "mine")
    recording_in(Path("mine").resolve(), offset=addresses(loop)["hot"] - 0x400000)
    Path(link).rename("away")
    assert advice in notes()
    Path("away").rename(link)
    assert "no symbol" not in notes()


def test_only_a_missing_file_is_called_not_found(loop, open_directory):
    path = Path("program").resolve()
    Path("private").mkdir(0o700)
    recording_in(path, offset=addresses(loop)["hot"] - 0x400000)

    def said():
        return run(*NOBODY, "./sear", "--buildid-dir=private/cache", "report", "-f").err

    assert "The file was not found" in said()
    path.symlink_to(path)
    assert "Too many levels of symbolic links" in said() and "not found" not in said()
    path.unlink()
    path.mkdir()
    assert "is not a regular file" in said() and "not found" not in said()
    path.rmdir()
    Path(shutil.copy(loop, path)).chmod(0o700)
    assert "Permission denied. Make it readable" in said() and "not found" not in said()
    path.chmod(0o755)
    assert "no symbol" not in said()


def few_descriptors(count):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (count, count))}


@pytest.mark.slow
def test_more_binaries_than_descriptors():
    names = [f"./program{index}" for index in range(100)]
    Path("spins.c").write_text('#include "spin.h"\nint main(void) { SPIN_FOR(2000000) }')
    compile_program(Path("spins.c").resolve(), "-gsplit-dwarf", "-c", output="spins.o")
    for index, name in enumerate(names):
        run("gcc", "spins.o", "-o", name, f"-Wl,--build-id=0x{index + 1:040x}")
    limit = few_descriptors(64 + 4 * os.cpu_count())
    said = record("-g", "-F", "4000", "sh", "-c", ";".join(names), **limit).err
    assert "descriptors" not in said and "not found" not in said
    samples = sear("script", "-F", "comm,ip,sym,dso", **limit).out.split("\n\n")
    own = [text for text in samples if re.match(r"\s*program\d+\s+\w+ main ", text)]
    assert len({text.split()[0] for text in own}) > 64
    assert all(" _start " in text for text in own)


def test_descriptors_that_have_run_out_are_named(loop):
    recording_in(loop, offset=addresses(loop)["hot"] - 0x400000)
    done = sear("report", status=None, **few_descriptors(4))
    assert "ran out of file descriptors" in done.err and "not found" not in done.err


def test_root_is_not_told_to_be_root(open_directory):
    recording = Recording()
    recording.kernel_mmap()
    for _ in range(10):
        recording.sample(KERNEL_BASE + 16, 1)
    recording.write()
    assert "No symbols of that kernel" in notes() and "as root" not in notes()
    assert "as root" in run(*NOBODY, "./sear", "report", "-f").err
    assert "that --kallsyms names" in notes("--kallsyms=perf.data")


MISSED = r"Note: (?:up to )?(\d+)% of the CPU time.* is in no sample: (\d+) processes"


@pytest.fixture(scope="module")
def short_children(tmp_path_factory):
    output = tmp_path_factory.mktemp("children") / "short_children"
    return compile_program("short_children.c", output=output)


def sampled_seconds():
    return int(re.search(r"Event count \(approx.\): (\d+)", sear("report").out)[1]) / 1e9


def test_time_that_short_children_took_with_them_is_told(short_children):
    need_root()
    done = record("-F", 1000, short_children)
    percent, tasks = map(int, re.search(MISSED, done.err).groups())
    missed = 1 - sampled_seconds() / sum(map(float, done.out.split()))
    assert tasks == 501
    assert percent / 100 == pytest.approx(missed, abs=sampling_error(sample_count()))
    assert re.search(MISSED, notes())[0] == re.search(MISSED, done.err)[0]
    assert "in_parent" in perf("report", "--stdio").out
    stream = sear("record", "-o", "-", "-e", "cpu-clock", "-F", 1000, short_children).stdout
    assert re.search(MISSED, sear("report", "-i", "-", input=stream).err)
    assert "in_parent" in perf("report", "--stdio", "-i", "-", input=stream).out


@pytest.mark.parametrize("words", ["-F 1000", "-c 1000000", "-F 1000 -e cpu-clock:u"])
def test_the_rate_that_the_note_gives_catches_short_children(short_children, words):
    said = record(*words.split(), short_children).err
    record(
        *words.split()[2:], *re.search(r"Record with (-[Fc]) (\d+)", said).groups(), short_children
    )
    found = shares("-s", "sym")
    assert found["[.] in_children"] > found["[.] in_parent"] / 2


def test_children_that_nobody_waits_for_count_too(short_children):
    assert re.search(MISSED, record("-F", 1000, "sh", "-c", f"({short_children} &) | cat").err)


@pytest.mark.slow
def test_nothing_is_called_missed_in_other_runs(short_children, threads):
    for words in (
        [threads],
        ["-D", 100, threads],
        ["--no-inherit", short_children],
        ["-e", "page-faults:u", "-c", 1, short_children],
        ["-e", "cpu-clock:u", "sh", "-c", "dd if=/dev/zero of=/dev/null bs=1M count=5000; :"],
    ):
        assert "in no sample" not in record(*words).err + notes()


@pytest.mark.parametrize("order", "<>")
def test_missed_time_is_read_from_a_file(order):
    recording = Recording(order=order)
    recording.add(78, recording.words([0x5300000000000053, 100, 10**9, 4 * 10**9, 77, 50000]))
    recording.write()
    assert "25% of the CPU time (1.00 s) is in no sample: 77 processes" in notes()
    assert "-c 50000" in notes()
    recording.add(78, recording.words([0x5300000000000053, 100]))
    recording.write()
    assert "too short" in sear("report", status=None).err


def test_root_without_capabilities_is_told_which_it_lacks(open_directory):
    words = ["setpriv", "--bounding-set=-all", "--inh-caps=-all", "./sear", "record", "-o", "x"]
    for more in ([], ["-a"], ["--wall"]):
        said = run(*words, *more, "true", status=None).err
        assert "CAP_PERFMON" in said and "as root" not in said.lower()
