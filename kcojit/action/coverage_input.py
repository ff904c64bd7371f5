"""The input `coverage`. Finding its reports, and packing them for `diagnose` or the App.

Packing happens in the tests' job, which installs nothing, so this imports only the standard library.
"""

import base64
import glob
import gzip
import json
import os
import tempfile
from pathlib import Path

from kcojit.action.job import ActionJob
from kcojit.action.log import annotate, log
from kcojit.errors import KcojitError
from kcojit.git.repository import Repository
from kcojit.github import COVERAGE_ARTIFACT, COVERAGE_FORMAT, COVERAGE_SUFFIX
from kcojit.wording import count


def find_reports(job: ActionJob) -> list[Path]:
    """Return the files and folders that the input names, one pattern on each line."""
    start = job.working_directory
    found = []
    for pattern in _patterns(job.inputs.coverage, start):
        matches = glob.glob(pattern, root_dir=start, recursive=True)  # noqa: PTH207 (it may be absolute)
        if not matches:
            annotate("warning", f"no file matches '{pattern}'. Correct the input 'coverage'.")
        found += [start / match for match in sorted(matches)]
    return list(dict.fromkeys(found))


def open_checkout(job: ActionJob) -> Repository:
    try:
        return Repository.discover(job.working_directory, trusted=True)
    except KcojitError as error:
        raise KcojitError("the input 'coverage' needs the checkout that the tests ran in.") from error


def run(job: ActionJob) -> int:
    try:
        _pack_reports(job)
    except (KcojitError, OSError) as error:
        annotate("warning", f"the coverage is not uploaded: {error}")
    return 0


def _patterns(text: str, start: Path) -> list[str]:
    """Split the input at line breaks, commas and spaces. A line that is an existing path stays whole."""
    patterns = []
    for line in text.splitlines():
        line = line.strip()
        if line and (start / line).exists():
            patterns.append(glob.escape(line))
        else:
            patterns += line.replace(",", " ").split()
    return patterns


def _pack_reports(job: ActionJob) -> None:
    """Offer the reports as an artifact, with what it takes to match their paths and lines to the change."""
    paths = [path for path in find_reports(job) if path.is_file()]
    if not paths:
        return
    checkout = open_checkout(job)
    reports = {}
    for path in paths:
        name = os.path.relpath(path.resolve(), checkout.root)
        reports[name] = base64.b64encode(path.read_bytes()).decode()
    bundle = {
        "format": COVERAGE_FORMAT,
        "commit": checkout.text("rev-parse", "HEAD"),
        "root": str(checkout.root),
        "paths": checkout.text("ls-files", "-z").split("\0")[:-1],
        "reports": reports,
    }

    # One use of the Action uploads one artifact, so the reports join the traces if there are any.
    folder = job.variables.get("KCOJIT_INPUT_TRACE_FOLDER")
    if not folder:
        folder = tempfile.mkdtemp(prefix="coverage-", dir=job.scratch)
        job.offer_artifact(COVERAGE_ARTIFACT, Path(folder))
    content = gzip.compress(json.dumps(bundle).encode(), compresslevel=6)
    Path(folder, f"reports{COVERAGE_SUFFIX}").write_bytes(content)
    log(f"packed {count(len(reports), 'coverage report')} for the risk comment.")
