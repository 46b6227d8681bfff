"""Fake sysfs and procfs trees."""
import json
import os
from pathlib import Path

CORE_FORMAT = {"event": "config:0-7", "umask": "config:8-15", "edge": "config:18"}
CORE_FORMAT.update(inv="config:23", cmask="config:24-31", offcore_rsp="config1:0-63")


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(f"{text}\n")


def add_pmu(name, kind, formats=CORE_FORMAT, events={}, **files):
    directory = f"sys/bus/event_source/devices/{name}"
    files = {"type": kind, **files}
    files.update({f"format/{term}": bits for term, bits in formats.items()})
    files.update({f"events/{event}": terms for event, terms in events.items()})
    for file, text in files.items():
        write(f"{directory}/{file}", text)


def add_cpus(cpus, place):
    """`place` gives a CPU's socket, cluster and core. Each socket is a node, with one L3."""
    root, sockets = "sys/devices/system", {}
    for cpu in cpus:
        sockets.setdefault(place(cpu)[0], []).append(str(cpu))
    write(f"{root}/cpu/online", ",".join(map(str, cpus)))
    for cpu in cpus:
        for name, value in zip(("physical_package_id", "cluster_id", "core_id"), place(cpu)):
            write(f"{root}/cpu/cpu{cpu}/topology/{name}", value)
        for index, (level, sharers) in enumerate([(2, [str(cpu)]), (3, sockets[place(cpu)[0]])]):
            write(f"{root}/cpu/cpu{cpu}/cache/index{index}/level", level)
            write(f"{root}/cpu/cpu{cpu}/cache/index{index}/shared_cpu_list", ",".join(sharers))
    for node, members in enumerate(sockets.values()):
        write(f"{root}/node/node{node}/cpulist", ",".join(members))


def add_vendor_file(path, *entries):
    write(path, json.dumps(entries))


def fake(**more):
    """The environment in which sear and perf see the fake tree."""
    return {**os.environ, "SYSFS_PATH": str(Path("sys").resolve()), **more}
