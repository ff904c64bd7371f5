import pytest

from support import source

BUGGY = "def total(items):\n  count = len(items)\n  return sum(items, 'x') - count\n"
MENDED = "def total(items):\n    count = len(items)\n    return sum(items)\n"


@pytest.fixture
def labelled(mined):
    return lambda repo, *revision: [id for id, row in mined(repo, *revision).items() if row["buggy"]]


@pytest.fixture
def origins(kcojit):
    def run(repo, fix, *options):
        (entry,) = kcojit(repo, "origin", fix, *options, "--format", "json").json["fixes"]
        return entry["origins"]

    return run


def test_of_two_commits_whose_lines_a_fix_changes_alike_the_newer_is_labelled(repo, labelled, origins):
    repo.commit("Start", {"a.py": source(3)})
    cause = repo.commit("Extend", {"a.py": source(5)})
    repo.commit("Extend", {"a.py": source(6)})
    fix = repo.commit("Fix it", {"a.py": source(6).replace("= 1", "= -1").replace("= 4", "= -4")})

    assert labelled(repo) == origins(repo, fix) == [cause]
    assert labelled(repo, f"{fix}~1") == []


def test_a_change_that_is_no_fix_labels_nothing_but_has_an_origin_on_request(repo, labelled, origins):
    start = repo.commit("Start", {"a.py": BUGGY})
    change = repo.commit("Simplify", {"a.py": MENDED})

    assert labelled(repo) == []
    assert origins(repo, change) == [start]


def test_a_fix_of_tests_or_of_a_merge_labels_nothing(repo, labelled, origins):
    start = repo.commit("Start", {"a.py": BUGGY})
    chore = repo.commit("Fix merge conflict", {"a.py": MENDED})

    assert labelled(repo) == []
    assert origins(repo, chore, "--no-hints") == [start]


@pytest.mark.parametrize(
    "restyled",
    [
        BUGGY.replace("  ", "    "),
        BUGGY.replace("\n", "\r\n"),
        BUGGY.replace("sum(items, 'x')", "sum(\n    items,\n    'x',\n  )"),
    ],
    ids=["re-indent", "line ends", "re-wrap"],
)
def test_a_reformat_does_not_take_the_blame(repo, labelled, restyled):
    cause = repo.commit("Start", {"a.py": BUGGY})
    repo.commit("Reformat", {"a.py": restyled})
    repo.commit("Fix the total", {"a.py": MENDED})

    assert labelled(repo) == [cause]


@pytest.mark.parametrize("saved", ["{}\n", "\ufeff# Quotes\r\n{}  # all of them\r\n"])
def test_a_commit_that_blame_ignores_does_not_take_the_blame(repo, labelled, origins, saved):
    cause = repo.commit("Start", {"a.py": BUGGY})
    restyle = repo.commit("Use double quotes", {"a.py": BUGGY.replace("'", '"')})
    fix = repo.commit("Fix the total", {"a.py": MENDED})
    assert labelled(repo) == [restyle]

    repo.commit("Ignore it", {".git-blame-ignore-revs": saved.format(restyle)})

    assert labelled(repo) == origins(repo, fix) == [cause]


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("a.py", "x = 1\n# wrng\n", "x = 1\n# right\n"),
        ("a.py", "x = 1  # wrng\n", "x = 1  # right\n"),
        (
            "a.py",
            'def f():\n    """One.\n\n    wrng\n    """\n',
            'def f():\n    """One.\n\n    right\n    """\n',
        ),
        ("a.c", "int x;\n/*\n wrng\n */\n", "int x;\n/*\n right\n more\n */\n"),
        ("a.py", "x = f(1,2)\n", "x = f(1, 2)\n\n"),
        ("tests/test_a.py", "x = 1\n", "x = 2\n"),
        ("README.md", "wrng\n", "right\n"),
    ],
)
def test_comments_whitespace_tests_and_docs_are_no_evidence(repo, labelled, path, before, after):
    repo.commit("Start", {path: before})
    repo.commit("Fix a bug", {path: after})

    assert labelled(repo) == []


@pytest.mark.parametrize(
    ("path", "text"),
    [("a.py", 'url = "a#wrong"\n'), ("a.js", 'get("/*", "//wrong");\n'), ("a.py", 'q = """\nwrong\n"""\n')],
)
def test_a_string_that_looks_like_a_comment_is_code(repo, labelled, path, text):
    cause = repo.commit("Start", {path: text})
    repo.commit("Fix a bug", {path: text.replace("wrong", "right")})

    assert labelled(repo) == [cause]


def test_a_pure_insertion_points_at_the_code_above_it(repo, labelled):
    repo.commit("Start", {"a.py": "first = 1\nlast = 9\n"})
    cause = repo.commit("Extend", {"a.py": "first = 1\nrisky = 2\nlast = 9\n"})
    repo.commit("Explain", {"a.py": "first = 1\nrisky = 2\n# Why.\nlast = 9\n"})
    repo.commit("Fix a crash", {"a.py": "first = 1\nrisky = 2\n# Why.\ncheck(risky)\nlast = 9\n"})

    assert labelled(repo) == [cause]


def test_origins_survive_a_rename_on_one_branch_and_an_edit_on_the_other(repo, labelled):
    repo.commit("Start", {"old.py": source(30)})
    repo.git("switch", "--create", "side")
    cause = repo.commit("Extend", {"old.py": source(31)})
    repo.git("switch", "main")
    repo.commit("Rename", {"old.py": None, "new.py": "first = 0\n" + source(30)})
    repo.merge("side")
    repo.commit("Fix it", {"new.py": "first = 0\n" + source(30) + "mended = 1\n"})

    assert labelled(repo) == [cause]


@pytest.mark.parametrize(
    ("resolved", "is_written"),
    [
        ("total(a, b)\n", False),
        ("    total(a, b)\n", False),
        ("total(\n  a,\n  b,\n)\n", False),
        ("total(b, a)\n", True),
    ],
)
def test_a_merge_takes_the_blame_only_for_what_it_wrote(repo, origins, resolved, is_written):
    repo.commit("Start", {"a.py": source(9)})
    repo.git("switch", "--create", "side")
    side = repo.commit("Extend", {"a.py": source(9) + "total(a, b)\n"})
    repo.git("switch", "main")
    repo.commit("Begin", {"a.py": "first = 0\n" + source(9)})
    merge = repo.merge("side", resolution={"a.py": "first = 0\n" + source(9) + resolved})
    fix = repo.commit("Fix it", {"a.py": "first = 0\n" + source(9)})

    assert origins(repo, fix) == [merge if is_written else side]


@pytest.mark.parametrize("in_two_steps", [False, True])
def test_a_merge_finds_a_moved_file_and_not_the_one_that_took_its_name(repo, origins, in_two_steps):
    repo.commit("Start", {"a.py": source(30)})
    repo.commit("Rename", {"a.py": None, "b.py": source(30)})
    repo.commit("Reuse the name", {"a.py": source(9, "other")})
    repo.git("switch", "--create", "side")
    if in_two_steps:
        repo.commit("Copy", {"c.py": source(30)})
    repo.commit("Move", {"b.py": None, "c.py": "first = 0\n" + source(30)})
    repo.git("switch", "main")
    cause = repo.commit("Extend", {"b.py": source(31)})
    repo.merge("side")

    assert origins(repo, repo.commit("Fix it", {"c.py": "first = 0\n" + source(30)})) == [cause]


def test_a_merge_that_blame_ignores_takes_no_line(repo, origins):
    repo.commit("Start", {"a.py": source(9) + "old()\n"})
    repo.git("switch", "--create", "side")
    cause = repo.commit("Replace", {"a.py": source(9) + "new()\n"})
    repo.git("switch", "main")
    begun = repo.commit("Begin", {"a.py": "first = 0\n" + source(9) + "old()\n"})
    merge = repo.merge("side", resolution={"a.py": "first = 0;\n" + source(9) + "new()\n"})
    repo.commit("Ignore", {".git-blame-ignore-revs": merge})

    assert origins(repo, repo.commit("Fix it", {"a.py": source(9) + "new()\n"})) == [begun]
    assert origins(repo, repo.commit("Fix it", {"a.py": source(9)})) == [cause]


def test_origins_survive_a_rename_that_the_merge_itself_makes(repo, origins):
    repo.commit("Start", {"a.py": source(9)})
    repo.git("switch", "--create", "side")
    cause = repo.commit("Extend", {"old.py": source(30, "other")})
    repo.git("switch", "main")
    repo.merge("side", resolution={"old.py": None, "lib/new.py": source(31, "other")})

    assert origins(repo, repo.commit("Fix it", {"lib/new.py": source(20, "other")})) == [cause]


@pytest.mark.parametrize(
    "message",
    [
        'Revert "Extend"\n\nThis reverts commit {}.',
        "Tidy\n\nFixes: {:.12} (Extend)",
        "Bug introduced in {:.8}",
    ],
)
def test_a_hash_in_the_message_wins_unless_hints_are_off(repo, labelled, origins, message):
    start = repo.commit("Start", {"a.py": "x = 1\n"})
    named = repo.commit("Extend", {"b.py": "y = 1\n"})
    fix = repo.commit(message.format(named), {"a.py": "x = 2\n"})

    assert labelled(repo) == origins(repo, fix) == [named]
    assert origins(repo, fix, "--no-hints") == [start]


def test_a_merge_can_be_the_fix(repo, origins):
    cause = repo.commit("Start", {"a.py": BUGGY})
    repo.git("switch", "--create", "side")
    repo.commit("Mend", {"a.py": MENDED})
    repo.git("switch", "main")

    assert origins(repo, repo.merge("side")) == [cause]


def test_origin_reads_as_text_and_markdown(repo, kcojit):
    cause = repo.commit("Add __init__ | more", {"a.py": BUGGY})
    repo.commit("Fix it", {"a.py": MENDED})

    assert f"caused by {cause[:7]}  Add __init__ | more" in kcojit(repo, "origin", "HEAD").out
    assert r"`Add __init__ \| more`" in kcojit(repo, "origin", "HEAD", "--format", "markdown").out
    assert "no cause found" in kcojit(repo, "origin", cause).out
