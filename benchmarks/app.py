"""The App under load, errors and kills, on loopback: PYTHONPATH=tests python benchmarks/app.py

It runs one instance on SQLite. With --postgres, under .ci/app, it runs two, and the first one killed never
comes back. The kills come early, so that one process lives long enough to show a leak. A miss exits with 1.
"""

import argparse
import os
import random
import re
import signal
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from app_load import Pull, count_injected_errors, finish_runs, inject_errors, open_pulls

from fake_github import FakeGitHub
from fake_github.app import DEADLINE, FakeApp
from fake_github.service import Service

KILLS = (0.15, 0.22, 0.29)  # The shares of the deliveries sent by then.
FIRST_JOBS = 100
GROWTH = 1.1  # What still counts as flat.


class Trial:
    def __init__(self, app: Any, services: list[Any]) -> None:
        self._app, self._services = app, services
        self._done_at_start = 0
        self._early_megabytes = 0.0
        self._resumes: list[float] = []
        self._loads: list[float] = []

    def send(self, pulls: list[Pull], count: int, rate: float) -> None:
        chance = random.Random(0)
        runs = finish_runs(pulls, count - count // 10, chance)
        duplicates, kills = (
            set(chance.sample(range(1, count), count // 10)),
            [int(at * count) for at in KILLS],
        )
        sent: list[Future[Any]] = []
        with ThreadPoolExecutor(32) as senders, ThreadPoolExecutor(1) as killer:
            began, restarts = time.monotonic(), []
            for number in range(count):
                time.sleep(max(began + number / rate - time.monotonic(), 0))
                if number in duplicates:
                    guid = chance.choice(sent[-20:]).result()["guid"]
                    sent.append(senders.submit(self._app.deliver, guid))
                else:
                    sent.append(senders.submit(self._app.announce, *next(runs)))
                if number in kills:
                    restarts.append(killer.submit(self._kill, is_first=number == kills[0]))
                if number % 5 == 0:
                    self._sample()
        for each in (*sent, *restarts):
            each.result()

    def drain(self, jobs: int, deadline: float) -> None:
        while len(self._done()) < jobs and time.monotonic() < deadline:
            time.sleep(1)
            self._sample()

    def report(self, pulls: list[Pull], jobs: int) -> bool:
        done, right = len(self._done()), sum(pull.has_one_right_comment for pull in pulls)
        deliveries, late_megabytes = self._app.deliveries, self._megabytes()
        # A delivery that waited in vain counts, unless it met a killed service and was refused at once.
        met = [each for each in deliveries if each["status_code"] or each["duration"] > DEADLINE / 10]
        seconds = sorted(each["duration"] for each in met)
        slow = statistics.quantiles(seconds, n=100)[-1]
        struck, asked = count_injected_errors(self._app.github), len(self._app.github.requests)
        written = sum(service.log.count("the comment is written") for service in self._services)
        by_last = self._services[-1].log.count(" done: ") - self._done_at_start
        print(
            f"GitHub failed {sum(struck) / asked:.1%} of {asked:,} requests: {struck[0]} errors, "
            f"{struck[1]} rate limits, {struck[2]} time-outs after the effect",
            f"deliveries, with those asked for again: {len(deliveries):,}, "
            f"of which {len(deliveries) - len(met)} met no service",
            f"jobs finished: {done} of {jobs}, of which {written} wrote a diagnosis",
            f"pull requests with one right comment: {right} of {len(pulls)}",
            f"answers: median {statistics.median(seconds) * 1000:.0f} ms, 99% within {slow * 1000:.0f} ms, "
            f"slowest {seconds[-1] * 1000:.0f} ms",
            f"memory: {self._early_megabytes:.0f} MB after {FIRST_JOBS} jobs, "
            f"{late_megabytes:.0f} MB at the end, when that process had finished {by_last}",
            f"from a kill to the next finished job: {', '.join(f'{each:.1f} s' for each in self._resumes)}",
            f"load on {os.cpu_count()} cores: "
            f"mean {statistics.mean(self._loads):.1f}, peak {max(self._loads):.1f}",
            sep="\n",
        )
        is_flat = late_megabytes <= GROWTH * self._early_megabytes
        return done == jobs and right == len(pulls) and slow <= DEADLINE / 10 and is_flat

    def _kill(self, *, is_first: bool) -> None:
        if is_first and len(self._services) > 1:
            self._services[0].stop(signal.SIGKILL)
            return
        service, began = self._services[-1], time.monotonic()
        service.stop(signal.SIGKILL)
        self._done_at_start = service.log.count(" done: ")
        service.start()
        while service.log.count(" done: ") == self._done_at_start and time.monotonic() < began + 60:
            time.sleep(0.1)
        self._resumes.append(time.monotonic() - began)

    def _done(self) -> set[str]:
        return {job for service in self._services for job in re.findall(r"job=(\S+) .* done: ", service.log)}

    def _sample(self) -> None:
        self._loads.append(os.getloadavg()[0])
        if not self._early_megabytes and len(self._done()) >= FIRST_JOBS:
            self._early_megabytes = self._megabytes()

    def _megabytes(self) -> float:
        """Resident, of the lasting processes, or 0 during a restart. A worker lasts for one job."""
        lasting = self._services[-1].processes()[:3]
        sizes = subprocess.run(["ps", "-o", "rss=", "-p", ",".join(map(str, lasting))], capture_output=True)
        is_up = len(lasting) == 3 and self._services[-1].log.count(" done: ") > self._done_at_start
        return sum(map(int, sizes.stdout.split())) / 1024 if is_up else 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", action="store_true", help="use the database at TEST_POSTGRES_URL")
    parser.add_argument("--deliveries", type=int, default=1000)
    parser.add_argument("--rate", type=float, default=8, help="deliveries a second")
    parser.add_argument("--patience", type=float, default=480, help="the seconds to wait for the last job")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        app = FakeApp(stack.enter_context(FakeGitHub(folder / "github")))
        pulls = open_pulls(app, folder / "repo", arguments.deliveries // 5)
        inject_errors(app.github)
        url = os.environ["TEST_POSTGRES_URL"] if arguments.postgres else f"sqlite:///{folder}/jobs.sqlite"
        names = ["lost", "lasting"] if arguments.postgres else ["lasting"]
        trial = Trial(app, [stack.enter_context(Service(app, folder / name, url)) for name in names])
        jobs, began = arguments.deliveries - arguments.deliveries // 10, time.monotonic()
        trial.send(pulls, arguments.deliveries, arguments.rate)
        trial.drain(jobs, time.monotonic() + arguments.retry_budget)
        print(
            f"{arguments.deliveries:,} deliveries at {arguments.rate:g} a second; "
            f"the last job finished after {time.monotonic() - began:.0f} s"
        )
        return 0 if trial.report(pulls, jobs) else 1


if __name__ == "__main__":
    raise SystemExit(main())
