"""Real defect-inducing commits through the whole product: origin, train, trace and diagnose.

    python benchmarks/diagnosis_real_commits.py CASES CLONES PYTHON

CASES and CLONES are the bugs of diagnosis_accuracy.py. PYTHON has pytest and what the projects need. A case's
fix leads to its origin, which is checked out and given the fix's test. It counts if that test fails there,
and passes on its parent or with the fix's source applied. The projects take turns until there are ten.
"""

import argparse
import gzip
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

COMMITS = 10
BRANCH_LENGTH = 4  # The origin is also diagnosed as the last commit of a branch this long.
Json = dict[str, Any]


class Checkout:
    def __init__(self, clone: Path, folder: Path, python: str) -> None:
        self.folder, self._pytest = folder, [python, "-m", "pytest", "-q", "-o", "filterwarnings="]
        subprocess.run(
            ["git", "clone", "--quiet", "--mirror", "--shared", clone, folder / ".git"], check=True
        )
        self.run("git", "config", "core.bare", "false")

    def run(self, *command: str, seconds: int = 300) -> subprocess.CompletedProcess[bytes]:
        env = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
        return subprocess.run(command, cwd=self.folder, env=env, capture_output=True, timeout=seconds)

    def kcojit(self, *arguments: str) -> bytes:
        done = self.run(sys.executable, "-m", "kcojit", *arguments)
        if not done.stdout and done.returncode:
            raise SystemExit(f"kcojit {arguments[0]} ended with {done.returncode}: {done.stderr.decode()}")
        return done.stdout

    def pytest(self, *arguments: str) -> list[str]:
        return [*self._pytest, "-o", "pythonpath=src .", "--continue-on-collection-errors", *arguments]

    def visit(self, commit: str, case: Json) -> list[str]:
        """Check it out, with the fix's failing tests in files of their own. Returns their ids."""
        self.run("git", "checkout", "--force", "--detach", commit)
        self.run("git", "clean", "-fdx")
        ids = set()
        for test in case["tests"]:
            path, _, name = test["id"].partition("[")[0].partition("::")
            if test["outcome"] == "failed":
                later = self.folder / (path := path.removesuffix(".py") + "_later.py")
                later.parent.mkdir(parents=True, exist_ok=True)
                later.write_bytes(
                    self.run("git", "show", f"{case['fix_commit']}:{test['id'].split('::')[0]}").stdout
                )
                ids.add(f"{path}::{name}")
        return sorted(ids)

    def origins(self, cases: Sequence[Json]) -> Iterator[tuple["Checkout", Json, str]]:
        found = json.loads(self.kcojit("origin", "--format=json", *(case["fix_commit"] for case in cases)))
        origins, seen = {fix["id"]: fix["origins"] for fix in found["fixes"]}, set[str]()
        for case in cases:
            for origin in set(origins[case["fix_commit"]][:1]) - seen:
                if self._is_guilty(origin, case):
                    seen.add(origin)
                    yield self, case, origin

    def ranks(self, case: Json, origin: str) -> Iterator[str]:
        ids = self.visit(origin, case)
        later = {id.partition("::")[0] for id in ids}
        files = {
            str(path.relative_to(self.folder)) for path in self.folder.glob("tests/**/*test*.py")
        } - later
        suite = sorted(path for path in files if "socket" not in path and "conftest" not in path)
        # Tests that fail with today's tools, whatever the commit, are left out.
        report = self.run(*self.pytest("-rfE", *suite)).stdout.decode()
        broken = {line.split()[1].partition("[")[0] for line in report.splitlines() if _is_failure(line)}
        options = [f"--deselect={id}" for id in broken] + [path for path in suite if path not in broken]
        self.kcojit("train", f"{origin}~{BRANCH_LENGTH}")
        self.kcojit("trace", "--", *self.pytest(*options, *ids))
        for prior in (["--no-diff"], ["--base", f"{origin}~"], ["--base", f"{origin}~{BRANCH_LENGTH}"]):
            found = json.loads(self.kcojit("diagnose", "--format=json", *prior))
            yield _rank({file["path"]: file["probability"] for file in found["files"]}, case["faulty"])
            functions = {
                f"{each['path']}::{each['name']}": each["probability"] for each in found["functions"][::-1]
            }
            yield _rank(functions, case["faulty_functions"])
        yield _rank({commit["id"]: commit["probability"] for commit in found["commits"]}, [origin])

    def _is_guilty(self, origin: str, case: Json) -> bool:
        ids, fix = self.visit(origin, case), case["fix_commit"]
        if self._exit_code(ids) != 1:
            return False
        self.run("git", "diff", "--output=fix.patch", f"{fix}~", fix, "--", *case["faulty"])
        is_fixed = not self.run("git", "apply", "--3way", "fix.patch").returncode
        if is_fixed and self._exit_code(ids) == 0:
            return True
        return self._exit_code(self.visit(f"{origin}~", case)) == 0

    def _exit_code(self, ids: Sequence[str]) -> int | None:
        with suppress(subprocess.TimeoutExpired):  # Some of the bugs are endless loops.
            return self.run(*self.pytest(*ids), seconds=10).returncode
        return None


def _is_failure(line: str) -> bool:
    return line.startswith(("FAILED tests", "ERROR tests"))


def _rank(chances: dict[str, float], faulty: Sequence[str]) -> str:
    """Behind every innocent that it ties with. A package may have moved into src/ since."""
    names = {name.removeprefix("src/") for name in faulty}
    guilty = [name for name in chances if name.removeprefix("src/") in names]
    if not guilty:
        return "-"
    best = max(chances[name] for name in guilty)
    return str(1 + sum(chance >= best for name, chance in chances.items() if name not in guilty))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", type=Path)
    parser.add_argument("clones", type=Path)
    parser.add_argument("python")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        streams = []
        for folder in sorted({path.parent for path in arguments.cases.glob("*/*.json.gz")}):
            paths = sorted(folder.glob("*.json.gz"))
            checkout = Checkout(arguments.clones / folder.name, Path(scratch, folder.name), arguments.python)
            streams.append(checkout.origins([json.loads(gzip.decompress(at.read_bytes())) for at in paths]))
        print(f"{'Ranks':<42}{'no diff':>18}{'the commit':>18}{f'a branch of {BRANCH_LENGTH}':>27}")
        print(f"{'':<42}" + "".join(f"{name:>9}" for name in ("file", "function") * 3) + f"{'commit':>9}")
        for checkout, case, origin in islice(
            filter(None, chain.from_iterable(zip_longest(*streams))), COMMITS
        ):
            ranks = "".join(f"{rank:>9}" for rank in checkout.ranks(case, origin))
            print(f"{checkout.folder.name:<31}{origin[:10]:>11}{ranks}", flush=True)


if __name__ == "__main__":
    main()
