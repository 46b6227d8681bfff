"""The agent: what it sends, and that each sample counts once whatever is killed."""
import os
import re
import signal
import subprocess
from pathlib import Path

import host
import pytest
from stores import Store
from support import NOBODY, ROOT, SEAR, compile_program, need_root, need_sampling, record, run
from support import sear, wait_for_work, wait_until, while_working

QUICK = ["--interval", "1s", "-F", 500, "--spool", "spool"]


@pytest.fixture(autouse=True)
def sampling():
    need_sampling()


@pytest.fixture
def timed():
    return compile_program("timed.c")


@pytest.fixture
def start_agent(background, spinning):
    def start(store, *words):
        log = open("log", "a")
        with log:
            target = ["-p", spinning.pid]
            return background(
                SEAR, "agent", "--store", store.name, *QUICK, *target, *words, stderr=log
            )

    return start


def waiting():
    return sorted(Path("spool").glob("*/*.batch"))


def stop(agent):
    agent.send_signal(signal.SIGTERM)
    assert agent.wait() == 0


def assert_each_counts_once(store):
    """An interval says how many samples it has, however often it was sent."""
    assert sum(store.counts("comm").values()) == store.figure("samples") > 0


def test_a_command_with_whole_stacks_and_labels(store, timed):
    script = f"{timed} 300; env; exit 3"
    secret = {**os.environ, "SEAR_STORE_USER": "default", "SEAR_STORE_PASSWORD": ""}
    done = store.sear("agent", *QUICK, "--label", "a=b", "sh", "-c", script, status=3, env=secret)
    assert "PATH=" in done.out and "SEAR_STORE" not in done.out and not waiting()
    text = store.sear("export", "--format=folded", "-n", "--where", "a=b").out
    leaves = re.findall(r"(?m)^timed;(.*;leaf) \d+", text)
    assert leaves and all(re.fullmatch("_start;.*;main;outer;middle;leaf", s) for s in leaves)
    assert list(store.counts("host")) == [os.uname().nodename]
    assert_each_counts_once(store)


def test_python_frames():
    store = Store("a.db")
    code = "import time\ndef busy():\n while time.process_time() < 0.6: sum(range(999))\nbusy()"
    store.sear("agent", *QUICK, "/usr/bin/python3", "-c", code)
    assert re.search(r";busy\b", store.sear("export", "--format=folded").out)


def test_the_time_of_short_processes_is_told_of(timed):
    store = Store("a.db")
    done = store.sear("agent", "-F", 5, "sh", "-c", f"for i in $(seq 20); do {timed} 40; done")
    for text in done.err, store.sear("report", status=None).err:
        assert "ended before their next one" in text


def test_wall_clock_time():
    store = Store("a.db")
    store.sear("agent", *QUICK, "--wall", "sleep", 0.3)
    text = store.sear("export", "--format=folded", "--state", "blocked").out
    assert sum(map(int, re.findall(r"nanosleep.* (\d+)\n", text))) > 0.29e9


def test_time_without_a_stack_keeps_its_names(open_directory):
    """A user sees no stack where a thread is preempted."""
    busy = compile_program(ROOT / "bench/busy.c")
    crowd = ["taskset", "-c", min(os.sched_getaffinity(0)), busy, 4, 1, 100]
    run(*NOBODY, "./sear", "agent", "--store", "a.db", "--wall", *crowd)
    lines = Store("a.db").sear("export", "--format=folded").out.splitlines()
    assert any(line.startswith("busy;[stack not seen] ") for line in lines)
    assert not [line for line in lines if re.match(r":\d|\S+;\[unknown\] ", line)]


def test_a_summarys_next_steps_keep_to_its_event(loop):
    store = Store("a.db")
    record("-e", "cpu-clock,task-clock", loop)
    store.sear("push", "perf.data")
    assert (
        "report --store a.db --where event=task-clock"
        in store.sear("summary", "-e", "task-clock").out
    )


@pytest.fixture
def pod():
    """A cgroup that is named as Kubernetes would name it."""
    need_root()
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    roots = [m[1] for m in mounts if "perf_event" in m[3]] + [
        m[1] for m in mounts if m[2] == "cgroup2"
    ]
    uid = "0a1b2c3d_0000_4000_8000_%012d" % os.getpid()
    name = Path(f"kubepods-pod{uid}.slice", f"cri-containerd-{'ab' * 32}.scope")
    try:
        (roots[0] / name).mkdir(parents=True)
    except (IndexError, OSError):
        pytest.skip("no cgroup can be made here")
    yield roots[0] / name, name, uid.replace("_", "-")
    (roots[0] / name).rmdir()
    (roots[0] / name).parent.rmdir()


def test_a_cgroup_and_what_its_path_says(pod, timed):
    (folder, name, uid), store = pod, Store("a.db")
    script = f"{timed} 100; echo 0 >{folder}/cgroup.procs; exec {timed} 200"
    store.sear("agent", *QUICK, "-F", 99, "-G", name.parent, "sh", "-c", script)
    assert list(store.counts("cgroup,unit,container,pod")) == [
        f"/{name} {name.name} {'ab' * 32} {uid}"
    ]


def test_the_waits_of_a_cgroup(pod):
    (folder, name, _), store = pod, Store("a.db")
    late = f"timeout 0.25 yes >/dev/null; echo 0 >{folder}/cgroup.procs"
    script = f"sleep 0.1; sh -c '{late}; exec timeout 0.3 tail -f /dev/null'; true"
    store.sear("agent", *QUICK, "--wall", "-G", f"./{name.parent}/", "sh", "-c", script)
    assert list(store.counts("cgroup")) == [f"/{name}"]
    assert "sleep" not in store.counts("comm")
    text = store.sear("export", "--format=folded").out
    assert sum(map(int, re.findall(r"(?m)^tail;.* (\d+)$", text))) > 0.1e9
    done = store.sear("agent", "--wall", "-G", f"{name}-gone", "true", status=None)
    assert "there is no cgroup" in done.err


def test_agents_share_a_file(start_agent):
    store = Store("a.db")
    agents = [start_agent(store, "--label", f"n={n}", "-F", 99) for n in range(3)]
    wait_until(lambda: store.sear("store labels", "n", status=None).out == "0\n1\n2\n")
    for agent in agents:
        stop(agent)
    store.sear("agent", *QUICK, "true")
    assert_each_counts_once(store)


@pytest.mark.slow
def test_what_a_full_spool_drops_is_counted(relay, start_agent):
    store = relay.start()
    relay.decide = lambda sql: "refuse"
    agent = start_agent(store, "--spool-size", "8K", "-F", 49)
    wait_until(lambda: "dropped and counted" in Path("log").read_text())
    stop(agent)
    assert len(waiting()) <= 3
    Path(waiting()[0].parent, "0000000001-0.batch").write_text("damaged")
    relay.decide = lambda sql: "pass"
    assert "set aside" in store.sear("agent", *QUICK, "true").err and not waiting()
    assert f"dropped {store.figure('dropped samples')} samples" in store.sear("report").err
    assert_each_counts_once(store)


def test_an_agent_that_is_killed_before_the_answer(relay, start_agent):
    store, agents = relay.start(), []

    def decide(sql):
        if re.match(r"INSERT INTO \w+.samples", sql) and agents[0].returncode is None:
            agents[0].kill()
            agents[0].wait()
            return "lose the answer"

    relay.decide = decide
    agents.append(start_agent(store))
    wait_until(lambda: agents[0].returncode and store.figure("rows"))
    once = sum(store.counts("comm", "--where", "process=threads").values())
    assert len(waiting()) >= 1
    for later in waiting()[1:]:
        later.unlink()
    store.sear("agent", *QUICK, "true")
    assert sum(store.counts("comm", "--where", "process=threads").values()) == once
    assert int(store.ask("SELECT sum(hits) FROM {}.samples")[0]) >= 2 * once


@pytest.mark.slow
def test_servers_that_are_killed_under_load(cluster, start_agent):
    store = Store(cluster.url("killed", sharded=True))
    agent = start_agent(store)
    for shard in 1, 0:
        before = store.figure("intervals")
        wait_until(lambda: store.figure("intervals") > before)
        cluster.kill(shard)
        wait_until(lambda: len(waiting()) >= 2)
        cluster.start(shard)
    stop(agent)
    store.sear("agent", *QUICK, "--label", "last=yes", "true")
    assert_each_counts_once(store)
    assert store.figure("intervals") >= 2 * 3
    assert not waiting() and "Warning" in Path("log").read_text()


def test_it_listens_on_no_port(start_agent):
    store = Store("a.db")
    agent = start_agent(store)
    wait_until(lambda: store.figure("intervals"))
    listed = subprocess.run(["ls", "-l", f"/proc/{agent.pid}/fd"], capture_output=True, text=True)
    assert "perf_event" in listed.stdout and "socket:" not in listed.stdout


@pytest.mark.parametrize(
    "words, message",
    [
        ("true", "--store"),
        ("--store a.db", "say what to sample"),
        ("--store a.db --interval 0s true", "from 1s"),
        ("--store a.db --label a true", "NAME=VALUE"),
        ("--store a.db --label a=1 --label A=2 true", "twice"),
        ("--store no/such/a.db true", "Check its path"),
    ],
)
def test_mistakes(words, message):
    done = sear("agent", *words.split(), status=None)
    assert done.returncode and message in done.err


def test_the_capabilities_of_the_unit_are_enough(open_directory, background):
    """For a deep stack of another user's process, in a binary that only that user may read."""
    if host.bpf_refusal():
        pytest.skip(f"this needs BPF, and {host.bpf_refusal()}")
    unit = (ROOT / "package/sear-agent.service").read_text()
    names = re.search("AmbientCapabilities=(.*)", unit)[1].lower().replace("cap_", "+").split()
    program = compile_program("timed.c")
    program.chmod(0o700)
    pid = background(program, 100000, 200).pid
    wait_for_work(pid, 0.02)
    rights = [f"--{kind}-caps={','.join(names)}" for kind in ("inh", "ambient")]
    words = ["./sear", "agent", "--store", "a.db", *QUICK, "-p", pid, *while_working(pid, 0.1)]
    run(*NOBODY, *rights, *words)
    leaves = re.findall(
        r"(?m)^timed;(.*;leaf) ", Store("a.db").sear("export", "--format=folded").out
    )
    assert leaves and all(stack.startswith("_start;") for stack in leaves)
    assert Store("a.db").sear("store labels", "event").out == "cpu-clock\n"
