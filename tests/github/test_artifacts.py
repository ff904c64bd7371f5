import gzip
import io
import json
import zipfile

import pytest

from kcojit.github import traces

from fake_github import Fault, Reply, zipped
from fake_github.shop import trace_artifact

TRACE = zipfile.ZipFile(io.BytesIO(trace_artifact())).read("trace.json")
LIMIT = 2**20
HOSTILE = {
    "a zip bomb": (zipped({"a.json": b" " * 2 * LIMIT}), "limits"),
    "a gzip bomb in a zip": (zipped({"a.json.gz": gzip.compress(b" " * 2 * LIMIT)}), "limits"),
    "many small bombs": (zipped({f"{n}.json": b"{}" + b" " * (LIMIT // 8) for n in range(20)}), "limits"),
    "too many entries": (zipped({f"{n}.txt": b"" for n in range(101)}), "limits"),
    "too large": (b" " * 2 * LIMIT, "limits"),
    "gzip in gzip": (gzip.compress(gzip.compress(TRACE)), "damaged"),
    "bzip2, which cannot be bounded": (zipped({"a.json": TRACE}, zipfile.ZIP_BZIP2), "damaged"),
    "cut short": (trace_artifact()[:-30], "damaged"),
    "deep nesting": (b"[" * 100_000, "too deep"),
    "no JSON": (zipped({"a.json": b"<html>"}), "not valid JSON"),
    "a wrong shape": (json.dumps({"files": 1, "tests": 2}).encode(), "not a usable trace"),
}


@pytest.fixture(autouse=True)
def _small_limits(monkeypatch):
    monkeypatch.setattr(traces, "MAX_BYTES", LIMIT)
    monkeypatch.setattr(traces, "MAX_TRACES", 100)


@pytest.mark.parametrize("kind", HOSTILE)
def test_a_hostile_artifact_ends_with_a_reason(project, pull, answer, kind):
    content, reason = HOSTILE[kind]
    run = project.finish_run(pull)
    project.upload(run, "kcojit-trace", content, size_in_bytes=1)

    assert reason in answer(run)
    assert project.bodies(pull) == []


def test_an_artifact_listed_as_too_large_is_not_downloaded_and_spoils_no_other(
    github, project, pull, red_run, answer
):
    run = red_run(pull)
    project.upload(run, "kcojit-trace-huge", b"", size_in_bytes=2**40)

    answer(run)

    assert github.count("/zip") == 1
    assert "Some jobs' traces could not be read" in project.bodies(pull)[0]


@pytest.mark.parametrize(
    "content",
    [
        TRACE,
        gzip.compress(TRACE),
        zipped({"../../a/b.json.gz": gzip.compress(TRACE), "c.json": "{}", "d.txt": ""}),
    ],
    ids=["bare", "bare and gzipped", "among other files"],
)
def test_a_trace_is_found_however_it_was_uploaded(project, pull, red_run, answer, content):
    answer(red_run(pull, content))

    assert "`discounted`" in project.bodies(pull)[0]


@pytest.mark.parametrize("is_listed_so", [True, False])
def test_an_expired_artifact_ends_the_work_without_retries(github, project, pull, answer, is_listed_so):
    run = project.finish_run(pull)
    project.upload(run, "kcojit-trace", trace_artifact(), expired=is_listed_so)
    github.faults.append(Fault("/zip", Reply.error(410, "Gone"), times=99))

    assert "has expired" in answer(run)
    assert github.count("/zip") == (0 if is_listed_so else 1)


def test_artifacts_past_the_count_are_said_to_be_left_out(project, pull, red_run, answer, monkeypatch):
    monkeypatch.setattr(traces, "MAX_ARTIFACTS", 1)
    run = red_run(pull)
    project.upload(run, "kcojit-trace-more", trace_artifact())

    assert "only the newest 1" in answer(run)
    assert "Some jobs' traces could not be read" in project.bodies(pull)[0]
