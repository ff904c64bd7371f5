"""Who is blamed for code that changes its file, its block or its repository."""

from textwrap import indent

import pytest

from kcojit.git.repository import Repository
from kcojit.history.mining import find_origins

from support import Repo, source

PRICE = "def price(net, rate):\n    tax = net * rate\n\n    return net - tax\n"
SEARCH = """\
def search(rows, wanted):
    found = []
    for row in rows:
        if row == wanted:
            found.append(
                row,
            )
    return found
"""
EARLY_RETURN = SEARCH.replace("    return", "        return")


def blamed(repo, files):
    fix = repo.commit("Fix it", files)
    return find_origins(Repository.discover(repo.path), [fix], hints=False)[fix]


@pytest.mark.parametrize("moved", [PRICE, "class Till:\n" + indent(PRICE, "    ")], ids=["as is", "indented"])
@pytest.mark.parametrize("left", [source(20), None], ids=["split", "deleted"])
def test_code_keeps_its_origin_in_another_file(repo, moved, left):
    repo.commit("Start", {"a.py": source(20), "b.py": source(20, "other")})
    cause = repo.commit("Extend", {"a.py": source(20) + PRICE})
    repo.commit("Move", {"a.py": left, "b.py": source(20, "other") + moved})

    assert blamed(repo, {"b.py": source(20, "other") + moved.replace("net - tax", "net + tax")}) == [cause]


def test_a_line_that_changes_as_it_moves_has_a_new_origin(repo):
    repo.commit("Start", {"a.py": source(20) + PRICE})
    cause = repo.commit("Move", {"a.py": source(20), "b.py": PRICE.replace("net * rate", "net / rate")})

    assert blamed(repo, {"b.py": PRICE}) == [cause]


@pytest.mark.parametrize("trivial", ["return None\n", "} else {\nreturn null;\n}\n", "i += 1\n"])
def test_trivial_lines_do_not_move_between_files(repo, trivial):
    repo.commit("Start", {"a.py": source(9) + trivial, "b.py": source(9, "other")})
    cause = repo.commit("Change both", {"a.py": source(9), "b.py": source(9, "other") + trivial})

    assert blamed(repo, {"b.py": source(9, "other")}) == [cause]


def test_a_fix_does_not_blame_the_code_that_it_moves(repo):
    start = repo.commit("Start", {"a.py": source(20)})
    repo.commit("Extend", {"a.py": source(20) + PRICE})

    assert blamed(repo, {"a.py": source(20), "b.py": PRICE}) == []
    assert blamed(repo, {"a.py": source(19) + PRICE, "b.py": ""}) == [start]


@pytest.mark.parametrize(("path", "is_meaning"), [("a.py", True), ("a.coffee", True), ("a.js", False)])
def test_a_fix_that_only_changes_a_lines_block_blames_its_writer(repo, path, is_meaning):
    repo.commit("Start", {path: SEARCH.replace("    return found\n", "")})
    cause = repo.commit("Return", {path: EARLY_RETURN})

    assert blamed(repo, {path: SEARCH}) == ([cause] if is_meaning else [])


@pytest.mark.parametrize(
    "broken",
    [EARLY_RETURN, EARLY_RETURN.replace("in rows", "in list(rows)"), EARLY_RETURN.replace("    ", "\t")],
    ids=["alone", "with an edited header", "with another width"],
)
def test_a_commit_that_changes_a_lines_block_is_its_writer(repo, broken):
    repo.commit("Start", {"a.py": PRICE + SEARCH})
    cause = repo.commit("Tidy", {"a.py": PRICE + broken})

    assert blamed(repo, {"a.py": PRICE + broken.replace("return found", "yield found")}) == [cause]


@pytest.mark.parametrize(
    "restyled",
    [
        SEARCH.replace("    ", "  "),
        "class Finder:\n" + indent(SEARCH, "    "),
        "try:\n" + indent(SEARCH, "    ") + "except Exception:\n    pass\n",
        SEARCH.replace("\n    ", "\n        ").replace(":\n", ":\n    if rows:\n", 1),
        SEARCH.replace("        if row == wanted:\n", "").replace(" " * 12, " " * 8),
        SEARCH.replace("                row,", "    row,"),
    ],
    ids=["width", "class", "try", "if", "unwrapped", "continuation line"],
)
def test_indentation_that_changes_no_block_writes_no_line(repo, restyled):
    cause = repo.commit("Start", {"a.py": SEARCH})
    repo.commit("Restyle", {"a.py": restyled})
    appending = restyled.replace("found.append", "found.extend")

    assert blamed(repo, {"a.py": appending}) == [cause]
    assert blamed(repo, {"a.py": appending.replace("row,\n", "[row],\n")}) == [cause]


def test_a_fix_that_only_changes_the_indent_width_blames_nobody(repo):
    text = SEARCH + 'USAGE = """\nsearch:\n    rows\n"""\n'
    repo.commit("Start", {"a.py": text})

    assert blamed(repo, {"a.py": text.replace("    rows", "rows").replace("    ", "  ")}) == []


@pytest.mark.parametrize("edited", ["", "added_in_the_merge = 1\n"])
def test_origins_survive_a_subtree_merge_and_later_pulls(repo, tmp_path, edited):
    library = Repo.init(tmp_path / "library")
    first = library.commit("Add prices", {"util.py": PRICE + source(9)})
    repo.commit("Start", {"util.py": source(9, "own"), "search.py": source(9, "ours")})
    repo.git("fetch", str(library.path), "main")
    repo.git("merge", "--strategy=ours", "--no-commit", "--allow-unrelated-histories", "FETCH_HEAD")
    repo.commit("Add the library", {"lib/util.py": edited + PRICE + source(9)})
    mended = edited + PRICE.replace("net - tax", "net + tax")
    assert blamed(repo, {"lib/util.py": mended + source(9)}) == [first]

    second = library.commit("Extend", {"util.py": PRICE + source(10), "search.py": SEARCH})
    repo.git("fetch", str(library.path), "main")
    repo.merge("--strategy-option=subtree=lib", "FETCH_HEAD")

    assert blamed(repo, {"lib/util.py": mended + source(9)}) == [second]
    assert blamed(repo, {"lib/search.py": SEARCH.replace("==", "in")}) == [second]
