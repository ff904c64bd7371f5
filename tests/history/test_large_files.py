"""Patches that are too large to parse. Most tests lower the limit, so that their files can be small."""

import json
import tracemalloc

import pytest

from kcojit.git import changes
from kcojit.git.repository import Repository
from kcojit.history.mining import mine

from support import source

LIMIT = 2000


def metrics_of(repo):
    return [row.metrics for row in mine(Repository.discover(repo.path), "HEAD").rows]


def notebook(code):
    return json.dumps({"cells": [{"cell_type": "code", "source": code, "outputs": ["x" * LIMIT]}]})


@pytest.mark.parametrize("attributes", ["", "* diff\n"])
def test_the_limit_changes_no_classic_metric(repo, monkeypatch, attributes):
    repo.commit("Start", {".gitattributes": attributes, "a.py": source(3)})
    repo.commit("Add", {"a.py": source(500), "b.py": source(400, "b") + "last", "c.ipynb": notebook("a\n")})
    repo.commit("Edit a little", {"a.py": source(502), "c.ipynb": notebook("a\nb\n")})
    repo.commit("Rewrite", {"a.py": source(300, "other")})
    repo.commit("Add others", {"d.dat": b"\0" * 2 * LIMIT, "e.py": "# @generated\n" + source(500)})
    repo.git("mv", "a.py", "renamed.py")
    repo.git("rm", "b.py")
    repo.commit("Remove", {"renamed.py": source(301, "other")})
    expected = [(metrics.classic(), metrics.source_la) for metrics in metrics_of(repo)]

    monkeypatch.setattr(changes, "MAX_PATCH_BYTES", LIMIT)

    assert [(metrics.classic(), metrics.source_la) for metrics in metrics_of(repo)] == expected


def test_every_line_of_a_large_patch_is_new_code_but_a_small_patch_is_read(repo, monkeypatch):
    monkeypatch.setattr(changes, "MAX_PATCH_BYTES", LIMIT)
    repo.commit("Start", {"a.py": "# A comment.\n" + source(500)})
    repo.commit("Extend", {"a.py": "# A comment.\n" + source(502) + "# Another.\n"})

    assert [(metrics.la, metrics.new_code) for metrics in metrics_of(repo)] == [(501, 501), (3, 2)]


def test_a_fix_in_a_large_file_blames_only_lines_that_were_read(repo, monkeypatch):
    monkeypatch.setattr(changes, "MAX_PATCH_BYTES", LIMIT)
    repo.commit("Start", {"a.py": source(500)})
    repo.commit("Extend", {"a.py": source(500) + "limit = 1\n"})
    repo.commit("Fix the limit", {"a.py": source(500) + "limit = 2\n"})
    repo.commit("Fix the start", {"a.py": source(500).partition("\n")[2] + "limit = 2\n"})

    rows = mine(Repository.discover(repo.path), "HEAD").rows

    assert [row.fixed_at is not None for row in rows] == [False, True, False, False]


def test_a_large_file_is_held_in_memory_only_once(repo):
    lines = 1_000_000
    text = "value = 123\n" * lines
    repo.commit("Start", {"a.py": text})

    tracemalloc.start()
    try:
        (metrics,) = metrics_of(repo)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert metrics.la == lines
    assert peak < 1.5 * len(text)
