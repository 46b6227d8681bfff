"""A simulated fleet in ClickHouse, and what the agent costs. FLEET_ROWS sets the size.

Each service is a real program's profile. Its hosts draw their samples from that at random.
"""
import os
import random
import re
import runpy
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import soak
from timing import seconds_of, text_of

HERE = Path(__file__).parent
PROGRAMS = [
    ["g++", "-O2", "-c", "-o", "/dev/null", str(HERE / "inlined.cpp")],
    ["/usr/bin/python3", "-m", "pycodestyle", "-qq", "/usr/lib/python3.11/asyncio"],
    ["sh", "-c", "head -c 6M /usr/bin/python3 | xz >/dev/null"],
]
SERVICES, HOURS, INTERVAL, BUSY_CORES, RATE = 10, 2, 10, 4, 19
EACH, PERIOD, INTERVALS = BUSY_CORES * RATE * INTERVAL, 10**9 // RATE, HOURS * 3600 // INTERVAL
START = 1700006400
SENT = 300


def push_programs(sear: str, server: Any, url: str) -> list[list[int]]:
    """Gives the stack of each sample, by program."""
    pools = []
    for number, words in enumerate(PROGRAMS):
        recorder = [sear, "record", "-N", "-g", "-e", "cpu-clock", "-F", "10000", "-o", "real.data"]
        subprocess.run([*recorder, *words], capture_output=True)
        text_of([sear, "push", "--store", url, f"--at=@{START - 1 - number}", "real.data"])
        rows = server.ask(
            f"SELECT stack, hits FROM fleet.samples WHERE time = {START - 1 - number}"
        )
        pairs = (map(int, line.split()) for line in rows.splitlines())
        pools.append([stack for stack, hits in pairs for _ in range(hits)])
    server.ask("CREATE TABLE fleet.pool (pick UInt64, stack UInt64) ENGINE = Join(ANY, LEFT, pick)")
    picks = (f"({p << 32 | n},{s})" for p, pool in enumerate(pools) for n, s in enumerate(pool))
    server.ask(f"INSERT INTO fleet.pool VALUES {','.join(picks)}")
    return pools


def add_host(server: Any, host: int, pools: list[list[int]]) -> None:
    program = host % SERVICES % len(pools)
    labels = dict(host=f"h{host}", service=f"s{host % SERVICES}", thread="main", process="main")
    labels |= dict(event="cpu-clock", measure="nanoseconds")
    rows = (f"({host},{START // 86400},{host},'{name}','{text}')" for name, text in labels.items())
    server.ask(f"INSERT INTO fleet.labels VALUES {','.join(rows)}")
    server.ask(
        f"INSERT INTO fleet.intervals SELECT {START} + number * {INTERVAL}, {host}, 0, "
        f"{INTERVAL * 1000}, {EACH}, 0, 0, 0 FROM numbers({INTERVALS})"
    )
    server.ask(
        f"INSERT INTO fleet.samples SELECT time, {host}, 0, stack, count(), count() * {PERIOD} "
        f"FROM (SELECT {START} + {host % INTERVAL} + intDiv(number, {EACH}) * {INTERVAL} AS time, "
        f"toUInt64({program << 32} + rand() % {len(pools[program])}) AS pick "
        f"FROM numbers({INTERVALS * EACH})) ANY LEFT JOIN fleet.pool USING pick "
        "GROUP BY time, stack"
    )


def intake(sear: str, url: str, pool: list[int]) -> tuple[float, float]:
    """Rows and profiles a second, as an agent empties a spool whose stacks the store has."""
    agent, rows = [sear, "agent", "--store", url, "--spool", "spool", "true"], 0
    idle = seconds_of(agent)
    (folder,) = Path("spool").iterdir()
    for at in range(START - 9999, START - 9999 + SENT):
        stacks = set(random.choices(pool, k=EACH))
        lines = ["sear batch 1", f"intervals\t{at}\t0\t0\t1000\t0\t0\t0\t0"]
        lines += (f"samples\t{at}\t0\t0\t{stack}\t1\t{PERIOD}" for stack in stacks)
        (folder / str(at)).write_text("\n".join(lines) + "\n")
        text_of(["zstd", "--rm", str(folder / str(at)), "-o", f"{folder}/{at}.batch"])
        rows += len(stacks)
    taken = seconds_of(agent) - idle
    assert not list(folder.glob("*.batch*"))
    return rows / taken, SENT / taken


def measure(sear: str, server: Any) -> None:
    url, hosts = server.url("fleet"), 0
    pools = push_programs(sear, server, url)
    print(f"real samples {sum(map(len, pools))}, distinct {sum(len(set(p)) for p in pools)}")
    wanted = int(os.environ.get("FLEET_ROWS", 50_000_000))
    while hosts < SERVICES or int(server.ask("SELECT count() FROM fleet.samples")) < wanted:
        add_host(server, hosts := hosts + 1, pools)
    # No fleet is without a try that has failed.
    server.ask(f"INSERT INTO fleet.voided VALUES ({START}, {SERVICES}, 7)")
    while int(server.ask("SELECT count() FROM system.merges")):
        time.sleep(1)
    print(re.sub(r"\s+", " ", text_of([sear, "store", "stats", "--store", url])))
    graph = [sear, "export", "--store", url, "-o", "fleet.svg", f"--since=@{START}"]
    hour = f"--until=@{START + 3600}"
    questions: dict[str, list[str]] = {
        "the C++ compiler's service for one hour": ["--where=service=s0", hour],
        "Python's service for one hour": ["--where=service=s1", hour],
        f"all {hosts} hosts for {HOURS} hours": [],
    }
    for title, words in questions.items():
        middle = statistics.median(seconds_of([*graph, *words]) for _ in range(5))
        print(f"flame graph of {title}: {middle:.2f} s")
    print("one agent sends %.0f rows a second, in %.0f profiles" % intake(sear, url, pools[0]))


def agent_cost(sear: str) -> None:
    """Over three intervals, after two in which it has read the program's names."""
    soak.build_churn(Path("churn"))
    for title, *words in (
        ("C", "sh", "-c", "exec xz </dev/urandom >/dev/null"),
        ("C, beside churn", "sh", "-c", "./churn 1020 50 & exec xz </dev/urandom >/dev/null"),
        ("Python", "/usr/bin/python3", "-c", "while True: sorted(map(str, range(999)))"),
    ):
        with subprocess.Popen([sear, "agent", "--store=a.db", "--spool=own", *words]) as agent:
            spent = []
            for pause in 2 * INTERVAL + 1, 3 * INTERVAL:
                time.sleep(pause)
                threads = Path(f"/proc/{agent.pid}/task").glob("*/schedstat")
                spent.append(sum(int(each.read_text().split()[0]) for each in threads) / 1e9)
            status = Path(f"/proc/{agent.pid}/status").read_text()
            agent.terminate()
        most = int(status.partition("VmHWM:")[2].split()[0]) / 1024
        print(f"agent on one core of {title}: {(spent[1] - spent[0]) / pause:.2%}, {most:.0f} MB")


def fleet(sear: str) -> None:
    before, os.environ["no_proxy"] = os.getcwd(), "*"
    with tempfile.TemporaryDirectory(dir=before) as folder:
        os.chdir(folder)
        server = runpy.run_path(str(HERE.parent / "tests/clickhouse.py"))["Cluster"](folder, 1)
        try:
            server.start()
            measure(sear, server)
            server.kill()
            agent_cost(sear)
        finally:
            server.kill()
            os.chdir(before)
