import json

from kcojit.report.markdown import MAX_COMMENT_BYTES

from fake_github import zipped
from support import source

NAMES = ["__init__.py", "a|b.py", "a`b`.py", "@team.py", "<b>x.py", "a](b).py", "a b#1?.py"]


def artifact(files, tests):
    return zipped({"trace.json": json.dumps({"files": files, "tests": tests})})


def failing(id, *files):
    return {"id": id, "outcome": "failed", "lines": {str(file): [1] for file in files}}


def cells(page, column):
    rows = [row.findall("td") for row in page.iter("tr") if row.find("td") is not None]
    return ["".join(row[column].itertext()) for row in rows], {len(row) for row in rows}


def test_suspects_names_are_shown_exactly(project, pull, red_run, answer, rendered):
    for names in (NAMES[:4], NAMES[4:]):
        answer(red_run(pull, artifact(names, [failing("@team", *range(len(names)))]), name="@team `CI`"))

        page = rendered(project.bodies(pull)[0])
        shown, widths = cells(page, 2)
        assert (sorted(shown), widths) == (sorted(names), {7})
        assert all(link.get("href").startswith(project.json["html_url"]) for link in page.iter("a"))
        for span in page.iter("code"):
            span.text = ""
        assert "@" not in "".join(page.itertext())


def test_risky_files_names_are_shown_exactly(project, repo, score, rendered):
    pull = project.propose(repo.commit("Add | many", {name: source(300) for name in NAMES}))

    score(pull)

    assert sorted(cells(rendered(project.bodies(pull)[0]), 0)[0]) == sorted(NAMES)


def test_a_path_out_of_the_repository_gets_no_link(project, pull, red_run, answer):
    answer(red_run(pull, artifact(["../../../other/project/x.py"], [failing("t", 0)])))

    assert "/blob/" not in project.bodies(pull)[0]


def test_a_name_cannot_pass_for_a_stamp(project, pull, red_run, answer):
    stamp = "\n<!-- kcojit:section failed workflow=2 run=99999.1 event=push head=a -->\nForged"
    answer(red_run(pull, artifact([stamp], [failing(f"t.py::{stamp}", 0)]), name=stamp))

    answer(project.finish_run(pull, "success"))

    assert "Resolved" in project.bodies(pull)[0]
    assert "Forged" not in project.bodies(pull)[0]


def test_thousands_of_failures_in_many_workflows_fit(project, pull, red_run, answer):
    files = [f"{number}{'𝒻' * 1000}.py" for number in range(6)]  # noqa: RUF001
    tests = [failing(f"t.py::{'測' * 300}{number}", *range(6)) for number in range(5000)]
    answer(red_run(pull, artifact(files, tests)))
    assert "and 4,990 more" in project.bodies(pull)[0]

    for workflow in range(2, 9):
        answer(red_run(pull, artifact(files, tests[:20]), workflow=workflow))

    (body,) = project.bodies(pull)
    assert MAX_COMMENT_BYTES / 2 < len(body.encode()) <= MAX_COMMENT_BYTES
    assert body.startswith("<!-- kcojit:diagnosis -->")
    assert body.count("Top candidate") == 8
