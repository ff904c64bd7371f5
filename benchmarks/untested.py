"""Compares `untested` with diff-cover: python benchmarks/untested.py CHECKOUT BASE REPORT...

Run the project's tests first. Each report is LCOV, Cobertura XML or JaCoCo XML, which both tools read.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

Lines = set[tuple[str, int]]


def by_kcojit(checkout: str, base: str, report: str) -> tuple[Lines, set[str]]:
    """Return the untested lines, and the source files."""
    command = [
        sys.executable,
        "-m",
        "kcojit",
        "review",
        "--base",
        base,
        "--coverage",
        report,
        "--format=json",
    ]
    result = json.loads(subprocess.check_output(command, cwd=checkout))
    lines: Lines = set()
    for finding in result["findings"]:
        lines.update((finding["path"], line) for line in finding["untested_lines"])
    return lines, {file["path"] for file in result["files"]}


def by_diff_cover(checkout: str, base: str, report: str) -> Lines:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "result.json")
        options = ["--quiet", f"--compare-branch={base}", f"--format=json:{output}"]
        subprocess.run(
            [sys.executable, "-m", "diff_cover.diff_cover_tool", report, *options], cwd=checkout, check=True
        )
        files = json.loads(output.read_text())["src_stats"]
    lines: Lines = set()
    for path, file in files.items():
        lines.update((path, line) for line in file["violation_lines"])
    return lines


def main() -> None:
    checkout, base, *reports = sys.argv[1:]
    for report in reports:
        own, source_files = by_kcojit(checkout, base, report)
        theirs = by_diff_cover(checkout, base, report)
        in_source = {line for line in theirs if line[0] in source_files}
        print(
            f"{report}: {len(own & in_source)} lines agree, and {len(theirs - in_source)} are not in source"
        )
        print(f"  only kcojit: {sorted(own - in_source)}\n  only diff-cover: {sorted(in_source - own)}")


if __name__ == "__main__":
    main()
