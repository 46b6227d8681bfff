"""Asks sear for what a release promises: its options, its JSON fields, and what its files hold.

As a script, it writes the answers into released/. released/make-files runs it so.
"""
import json
import os
import re
import shutil
import tempfile
from pathlib import Path

from generator import FIELDS, Event, Recording
from machines import add_pmu, add_vendor_file, fake
from support import ROOT, addresses, record, sear
from traces import ENABLE, Encoder, Traced

RELEASED = ROOT / "tests" / "released"
SUBCOMMANDS = {
    "sched": "record latency timehist map",
    "mem": "record report",
    "stat": "record report",
}
RECORDINGS = ["plain", "stacks", "compressed", "pipe", "wall", "jit"]
READINGS = [
    *(f"script --ns -F +pid,+srcline -i {name}.data" for name in RECORDINGS),
    *(f"export --format folded -i {name}.data" for name in RECORDINGS),
    *(f"report -q -t , -n -g none -s comm,dso,sym -i {name}.data" for name in RECORDINGS),
    "export --format folded --state blocked -i wall.data",
    "evlist -i wall.data",
    "buildid-cache -l",
    "stat report -x , -i stat.data",
    "config -l",
]
OPTION = re.compile(r"^ {2,6}(?:(-\w)(?:, )?)?(--[\w-]+)?(\[| [^ ])?", re.M)


def copy_files():
    """Into the working directory, so that they belong to this user and may be changed."""
    shutil.copytree(RELEASED / "files", ".", symlinks=True, dirs_exist_ok=True)
    shutil.move("cache", Path.home() / ".debug")
    shutil.move("config", Path.home() / ".perfconfig")


def reading(line):
    done = sear(*line.split())
    return (done.err if line.startswith("stat") else done.out).splitlines()


def commands():
    found = sear("--list-cmds").out.split()
    return ["", *found, *(f"{a} {b}" for a, names in SUBCOMMANDS.items() for b in names.split())]


def options(command):
    """Each way to give an option: `--name` alone, `--name=` with a value, and `-n:--name`."""
    found = set()
    for short, long, value in OPTION.findall(sear(*command.split(), "-h").out):
        if name := long or short:
            found.update({"": [name], "[": [name, name + "="]}.get(value, [name + "="]))
        if short and long:
            found.add(f"{short}:{long}")
    return found | {name for name in listed_options(command) if name + "=" not in found}


def listed_options(command):
    return sear(*command.split(), "--list-opts").out.split()


def fields(value, path=""):
    """The path and type of each value in some JSON, other than null."""
    if isinstance(value, dict):
        return {each for key in value for each in fields(value[key], f"{path}.{key}")}
    if isinstance(value, list):
        return {each for item in value for each in fields(item, f"{path}[]")}
    kind = {str: "string", bool: "boolean", int: "number", float: "number"}.get(type(value))
    return {f"{path.replace(' ', '+')}:{kind}"} if kind else set()


def fields_of_lines(*texts):
    lines = (line for text in texts for line in text.splitlines() if line.startswith("{"))
    return {each for line in lines for each in fields(json.loads(line))}


def fields_of_script():
    program = next((Path.home() / ".debug/srv/workload").glob("*/elf"))
    place = addresses(program)["works"]
    names = " ".join(name for name in FIELDS if name not in ("WEIGHT_STRUCT", "STACK_USER"))
    detailed = Recording(Event(fields=names))
    detailed.sample(place, 1, branches=[(place, place, 1)], count=1)
    traced, encoder = Traced().load(program), Encoder(10**9)
    traced.enter(1, 1000)
    encoder.sync()
    encoder.ip(ENABLE, place)
    lines = [f"-i {name}.data -F +srcline" for name in RECORDINGS]
    lines += [f"-i {detailed.write('detailed.data')}"]
    lines += [f"-i {traced.trace(bytes(encoder.data)).write('traced.data')} --itrace=b"]
    return fields_of_lines(*(sear("script", "--json", *line.split()).out for line in lines))


def fields_of_a_tracepoint():
    record("-N", "-e", "sched:sched_process_exec", "true")
    return {each for each in fields_of_lines(sear("script", "--json").out) if ".fields" in each}


def fields_of_diff():
    lines = ["stacks.data compressed.data", "--fail-above 900 plain.data jit.data"]
    texts = (sear("diff", "--json", *line.split(), status=None).out for line in lines)
    return {each for text in texts for each in fields(json.loads(text))}


def fields_of_stat():
    lines = ["", "-r 2", "-I 10", "--metric-only -M os"]
    words = ["-j", "-e", "task-clock:u", "sleep", 0.02]
    return fields_of_lines(*(sear("stat", *line.split(), *words).err for line in lines))


def fields_of_stat_on_all_cpus():
    units = ["-A", *(f"--per-{unit}" for unit in "core cluster cache die socket node".split())]
    texts = [sear("stat", "-j", "-a", unit, "-e", "cpu-clock", "true").err for unit in units]
    words = ["--per-thread", "-p", os.getpid(), "-e", "task-clock", "true"]
    return fields_of_lines(*texts, sear("stat", "-j", *words).err)


def fields_of_list():
    add_pmu("cpu", 4, events={"ticks": "event=1", "ticks.scale": "2", "ticks.unit": "Joules"})
    event = {"EventName": "A.B", "EventCode": "0x2", "BriefDescription": "Short"}
    metric = {"MetricName": "m", "MetricExpr": "1", "MetricGroup": "g", "ScaleUnit": "100%"}
    add_vendor_file("events/a.json", {**event, "PublicDescription": "Long"}, metric)
    return fields(json.loads(sear("--pmu-events", "events", "list", "-j", env=fake()).out))


JSON_OUTPUTS = {
    "script": fields_of_script,
    "a tracepoint": fields_of_a_tracepoint,
    "diff": fields_of_diff,
    "stat": fields_of_stat,
    "stat on all CPUs": fields_of_stat_on_all_cpus,
    "list": fields_of_list,
}


def write_table(name, table):
    lines = (f"{key}\t{' '.join(sorted(words))}\n" for key, words in table.items())
    (RELEASED / name).write_text("".join(lines))


def read_table(name):
    lines = (line.split("\t") for line in (RELEASED / name).read_text().splitlines())
    return {key: set(words.split()) for key, words in lines}


def main():
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ.update(HOME=scratch, LC_ALL="C")
        copy_files()
        readings = {line: reading(line) for line in READINGS}
        (RELEASED / "readings.json").write_text(json.dumps(readings, indent=1) + "\n")
        write_table("options.tsv", {command: options(command) for command in commands()})
        write_table("json_fields.tsv", {name: ask() for name, ask in JSON_OUTPUTS.items()})


if __name__ == "__main__":
    main()
