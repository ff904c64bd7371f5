"""Measure what mining, training and the hook cost: python benchmarks/speed.py CLONE...

Every time is a ratio to a peer in the same run. The work is done in a temporary copy of each clone.
"""

import argparse
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from kcojit.history.messages import is_fix

KCOJIT = (sys.executable, "-m", "kcojit")
IDENTITY = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid")
SAMPLED_COMMITS = 100
MINING_ROUNDS = 3
PUSHES = 15
LARGE_PUSHES = 3
LARGE_FILE_BYTES = 60_000_000
MODEL = ".git/kcojit/model.npz"
PUSH = ("git", "push", "--dry-run", "origin", "HEAD:refs/heads/benchmark")


class Cost(NamedTuple):
    wall: float
    cpu: float  # With that of its child processes.
    megabytes: float  # Of the largest process.


def cost(folder: Path, *command: str) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(command)} failed in {folder}")
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def median_costs(folder: Path, commands: Sequence[Sequence[str]], rounds: int) -> list[Cost]:
    """Return each command's median cost. The commands alternate, so that a busy moment affects all."""
    samples: list[list[Cost]] = [[] for _ in commands]
    for _ in range(rounds):
        for command, costs in zip(commands, samples, strict=True):
            costs.append(cost(folder, *command))
    return [Cost(*map(statistics.median, zip(*costs, strict=True))) for costs in samples]


def git(folder: Path, *arguments: str) -> str:
    return subprocess.check_output(["git", *IDENTITY, *arguments], cwd=folder, text=True).strip()


def pydriller_cpu(work: Path) -> float:
    """Return PyDriller's CPU time for line counts and SZZ, scaled from a sample to the whole history."""
    import pydriller

    ids = git(work, "rev-list", "--no-merges", "HEAD").split()
    repository = pydriller.Git(str(work))
    before = sum(os.times()[:4])
    for id in random.Random(0).sample(ids, SAMPLED_COMMITS):
        commit = repository.get_commit(id)
        sum(file.added_lines + file.deleted_lines for file in commit.modified_files)
        if is_fix(commit.msg):
            repository.get_commits_last_modified_lines(commit)
    return (sum(os.times()[:4]) - before) * len(ids) / SAMPLED_COMMITS


def measure_mining(work: Path, *, with_pydriller: bool) -> Cost:
    """Print what `mine` costs, and return what `git log` costs."""
    commands = [("git", "log", "-p", "-U0", "-M", "--no-merges"), (*KCOJIT, "mine", "--output", "-")]
    git_log, mining = median_costs(work, commands, MINING_ROUNDS)
    show("git log, CPU", f"{git_log.cpu:.1f} s")
    show("mine / git log, CPU", f"{mining.cpu / git_log.cpu:.2f}")
    show("mine / git log, wall", f"{mining.wall / git_log.wall:.2f}")
    if with_pydriller:
        show("PyDriller / mine, CPU", f"{pydriller_cpu(work) / mining.cpu:.0f}")
    return git_log


def measure_training(work: Path, git_log: Cost) -> None:
    """Train a model that is one day's commits behind, and print what that costs."""
    yesterday = int(git(work, "log", "-1", "--format=%ct")) - 86_400
    revision = git(work, "rev-list", "-1", "--first-parent", f"--before={yesterday}", "HEAD")
    training = cost(work, *KCOJIT, "train", revision)
    show("train / git log, CPU", f"{training.cpu / git_log.cpu:.2f} ({training.megabytes:.0f} MB)")
    show("model", f"{(work / MODEL).stat().st_size / 1e6:.2f} MB")


def measure_push(work: Path) -> float:
    """Print what the hook adds to a push of three commits, and return it in seconds."""
    git(work, "config", "kcojit.retrain", "false")
    cost(work, *KCOJIT, "install")
    sources = [work / name for name in git(work, "ls-files", "*.c", "*.py", "*.js").split()]
    largest = max(sources, key=lambda path: path.stat().st_size)
    for number in range(3):
        with largest.open("a") as file:
            file.write(f"added_{number} = {number};\n")
        git(work, "commit", "--quiet", "--all", "--message", "Extend")
    commands = [PUSH, (*PUSH, "--no-verify"), (sys.executable, "-c", "import numpy")]
    hooked, plain, numpy = median_costs(work, commands, PUSHES)
    added = hooked.wall - plain.wall
    show("hook / import numpy, wall", f"{added / numpy.wall:.2f} ({added:.2f} s)")
    return added


def measure_push_without_model(work: Path) -> None:
    """Print what the hook adds to the same push with no model, against what it adds with one."""
    model = work / MODEL
    backup = model.with_suffix(".backup")
    plain = []
    with_model = []
    without_model = []
    for _ in range(PUSHES):
        plain.append(cost(work, *PUSH, "--no-verify").wall)
        with_model.append(cost(work, *PUSH).wall)
        model.rename(backup)
        without_model.append(cost(work, *PUSH).wall)
        backup.rename(model)
    added_with = statistics.median(with_model) - statistics.median(plain)
    added_without = statistics.median(without_model) - statistics.median(plain)
    show("no model / model, wall", f"{added_without / added_with:.2f} ({added_without:.2f} s)")


def measure_large_push(work: Path, ordinary_seconds: float) -> None:
    """Print what the hook adds to a push with one large source file, against an ordinary push and a diff."""
    with (work / "large_table.py").open("w") as file:
        number = 0
        while file.tell() < LARGE_FILE_BYTES:
            rows = range(number, number + 10_000)
            file.writelines(f"row_{row} = make_row({row}, {row * 7919 % 100_003}, 'name')\n" for row in rows)
            number = rows.stop
    git(work, "add", "large_table.py")
    git(work, "commit", "--quiet", "--message", "Add a table")
    commands = [PUSH, (*PUSH, "--no-verify"), ("git", "show", "-U0")]
    hooked, plain, diff = median_costs(work, commands, LARGE_PUSHES)
    added = hooked.wall - plain.wall
    show("60 MB push, memory", f"{hooked.megabytes:.0f} MB (git show: {diff.megabytes:.0f} MB)")
    show("60 MB push / (hook + git show)", f"{added / (ordinary_seconds + diff.wall):.2f} ({added:.2f} s)")


def copy_model(clone: Path, work: Path) -> None:
    if not (clone / MODEL).exists():
        raise SystemExit(f"{clone} has no model. Run 'kcojit -C {clone} train' first.")
    (work / MODEL).parent.mkdir()
    shutil.copy(clone / MODEL, work / MODEL)


def show(name: str, figure: str) -> None:
    print(f"  {name:<32} {figure}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", nargs="+", type=Path, metavar="CLONE")
    parser.add_argument("--pydriller", action="store_true", help="also compare with PyDriller")
    parser.add_argument("--hook-only", action="store_true", help="skip mining, and use the clone's own model")
    arguments = parser.parse_args()
    for clone in arguments.clones:
        with tempfile.TemporaryDirectory() as scratch:
            work = Path(scratch, "work")
            git(clone, "clone", "--quiet", "--shared", "--no-checkout", ".", str(work))
            git(work, "fetch", "--quiet", "origin", "+refs/replace/*:refs/replace/*")
            git(work, "checkout", "--quiet")
            commits = int(git(work, "rev-list", "--count", "HEAD"))
            print(f"{clone.resolve().stem}, {commits:,} commits")
            if arguments.hook_only:
                copy_model(clone, work)
            else:
                git_log = measure_mining(work, with_pydriller=arguments.pydriller)
                measure_training(work, git_log)
            ordinary_seconds = measure_push(work)
            measure_push_without_model(work)
            measure_large_push(work, ordinary_seconds)


if __name__ == "__main__":
    main()
