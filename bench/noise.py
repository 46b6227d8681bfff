"""How often `diff --stats` errs on real runs: false alarms, and a missed rise of 20%."""
import json
import random
import subprocess
from pathlib import Path
from typing import Any

RUNS = 24
DRAWS = 200


def functions(sear: str, base: list[str], new: list[str]) -> Any:
    words = [sear, "diff", "--json", "--base", *base, "--new", *new]
    text = subprocess.run(words, capture_output=True, check=True).stdout
    return {row["symbol"]: row for row in json.loads(text)["events"][0]["functions"]}


def record(sear: str, name: str, steps: int, more: int) -> str:
    words = ["record", "-q", "-e", "cpu-clock:u", "-F", "10000", "-o", name]
    subprocess.run([sear, *words, "./steady", str(steps), str(more)], check=True)
    return name


def verdicts(sear: str) -> None:
    print("\nVerdicts on real runs, where a function with 2,000 samples rises by 20% or not at all")
    subprocess.run(["gcc", "-O2", Path(__file__).with_name("steady.c"), "-o", "steady"], check=True)
    trial = [record(sear, "steady.data", 10**8, 0)]
    steps = int(10**8 * 2000 / functions(sear, trial, trial)["watched"]["base_samples"])
    pairs = [
        [record(sear, f"steady-{i}-{more}.data", steps, more) for more in (0, 20)]
        for i in range(RUNS)
    ]
    same, risen = ([pair[side] for pair in pairs] for side in (0, 1))
    chance = random.Random(1)
    for runs in (1, 3, 5):
        alarms = found = 0
        for _ in range(DRAWS):
            drawn = chance.sample(same, 2 * runs)
            equal = functions(sear, drawn[:runs], drawn[runs:])
            alarms += any(row["verdict"] in ("slower", "faster") for row in equal.values())
            changed = functions(sear, drawn[:runs], chance.sample(risen, runs))
            found += changed["watched"]["verdict"] == "slower"
        print(f"{runs} a side: {alarms / DRAWS:.1%} false alarms, {found / DRAWS:.1%} found")
    for path in Path().glob("steady*.data*"):
        path.unlink()
