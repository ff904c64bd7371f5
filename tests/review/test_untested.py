import json
import subprocess
import sys

import pytest

OLD = "def price(amount):\n    return amount\n"
NEW = """def price(amount):
    if amount < 0:
        amount = 0
        # No refunds here.
        print("negative")
    return amount


def refund(amount):
    return -price(
        amount
    )
"""
TEST = "from shop.cart import price\n\n\ndef test_price():\n    assert price(1) == 1\n"
HITS = {1: 1, 2: 1, 3: 0, 5: 0, 6: 1, 9: 1, 10: 0}
UNTESTED = [("src/shop/cart.py", "price", [3, 5]), ("src/shop/cart.py", "refund", [10, 10])]


def lcov(path, hits=HITS):
    return f"TN:\nSF:{path}\n" + "".join(f"DA:{line},{n}\n" for line, n in hits.items()) + "end_of_record\n"


def istanbul(path):
    places = {line: {"start": {"line": line, "column": 0}, "end": {"line": line + 1}} for line in HITS}
    return json.dumps({path: {"path": path, "statementMap": places, "s": HITS}})


def jacoco(package):
    lines = "".join(f'<line nr="{line}" mi="1" ci="{hits}"/>' for line, hits in HITS.items())
    doctype = '<!DOCTYPE report PUBLIC "-//JACOCO//DTD Report 1.1//EN" "report.dtd">'
    file = f'<sourcefile name="cart.py">{lines}</sourcefile>'
    return f'{doctype}<report name="x"><group><package name="{package}">{file}</package></group></report>'


def untested(result):
    return [(found["path"], found["detail"], found["lines"]) for found in result["findings"]]


@pytest.fixture
def measured(repo, review, kcojit):
    """Review a branch with these reports, by their paths."""
    repo.commit("Start", {"src/shop/cart.py": OLD, "lib/shop/other/cart.py": OLD, "test_cart.py": TEST})
    assert review({"src/shop/cart.py": NEW})["findings"] == []

    def run(reports):
        repo.write(reports)
        return kcojit(repo, "review", "--format", "json", "--coverage", *reports)

    return run


@pytest.mark.parametrize(
    "reports",
    [
        {"lcov.info": lcov("src/shop/cart.py")},
        {"src/coverage/lcov.info": lcov("shop\\cart.py")},
        {
            "lcov.info": lcov("/ci/node_modules/x/src/shop/cart.py", {3: 1})
            + lcov("/ci/work/src/shop/cart.py")
        },
        {"a.info": lcov("src/shop/cart.py", HITS | {2: 0}), "b.info": lcov("src/shop/cart.py", {2: 5, 9: 0})},
        {"coverage-final.json": istanbul("C:\\work\\src\\shop\\cart.py")},
        {"jacoco.xml": jacoco("shop")},
    ],
    ids=["lcov", "package", "other machine", "shards", "istanbul", "jacoco"],
)
def test_reports_are_read_wherever_their_paths_start(measured, reports):
    result = measured(reports).json

    assert untested(result) == UNTESTED
    assert (result["coverage"], result["would_comment"]) == ({"measured": 5, "untested": 3}, False)


def test_everything_that_coverage_py_writes_and_a_trace_agree(repo, measured, kcojit, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", "src")
    reports = [f"--cov-report={kind}" for kind in ("xml", "json", "lcov")]
    pytest_command = [sys.executable, "-m", "pytest", "-q"]
    subprocess.run([*pytest_command, "--cov=src/shop", *reports], cwd=repo.path, check=True)
    for name in ("coverage.xml", "coverage.json", "coverage.lcov", ".coverage"):
        assert untested(kcojit(repo, "review", "--format", "json", "--coverage", name).json) == UNTESTED

    assert kcojit(repo, "trace", "--", *pytest_command).code == 0
    assert untested(kcojit(repo, "review", "--format", "json").json) == UNTESTED

    repo.write({"src/shop/cart.py": "\n" + NEW})
    assert untested(kcojit(repo, "review", "--format", "json").json) == []


def test_an_lcov_line_without_a_count_is_judged_by_its_branches_or_its_function(measured):
    records = (
        "FN:9,12,refund\nFNDA:0,refund\nDA:2,0\nBRDA:2,0,0,1\nBRDA:3,0,0,1\nBRDA:3,0,1,-\nBRDA:5,0,0,2\n"
    )

    result = measured({"lcov.info": f"SF:src/shop/cart.py\n{records}end_of_record\n"}).json

    assert sorted(found["lines"] for found in result["findings"]) == [[3, 3], [9, 9]]


def test_a_go_profile_blames_no_comment_or_brace(repo, review):
    repo.commit("Start", {"api/cart/cart.go": "package cart\n"})
    code = "package cart\nfunc Price(n int) int {\n"
    code += "\tif n < 0 {\n\t\t// None.\n\t\treturn 0\n\t}\n\treturn n\n}\n"
    blocks = ["2.23,3.11 1 1", "3.11,6.3 1 0", "7.2,7.10 1 1"]
    profile = "mode: set\n" + "".join(f"example.invalid/shop/cart/cart.go:{block}\n" for block in blocks)

    result = review({"api/cart/cart.go": code, "cover.out": profile}, "--coverage", "cover.out")

    assert untested(result) == [("api/cart/cart.go", "Price", [5, 5])]


def test_lines_are_those_of_the_commit_when_the_tested_files_differ(repo, measured):
    repo.write({"src/shop/cart.py": "import os\n\n" + NEW})

    report = lcov("src/shop/cart.py", {line + 2: hits for line, hits in HITS.items()})

    assert untested(measured({"lcov.info": report}).json) == UNTESTED


@pytest.mark.parametrize(
    "report", [lcov("cart.py"), lcov("lib/shop/other/cart.py"), lcov("src/shop/cart.py", {3: 0, 99: 0})]
)
def test_nothing_is_claimed_from_another_file_or_version(measured, report):
    result = measured({"lcov.info": report}).json

    assert (result["findings"], result["coverage"]) == ([], None)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is not a coverage report"),
        ("<testsuite/>", "is not a coverage report"),
        ('{"name": "shop"}', "is not a coverage report"),
        (lcov("src/shop/cart.py")[:-20], "damaged or cut short"),
        ("mode: set\na.go:1.1,999999999.1 1 1\n", "holds over"),
        ('<!DOCTYPE x [<!ENTITY a "b">]><report>&a;</report>', "damaged"),
        (b"SQLite format 3\0" + bytes(200), "damaged"),
    ],
)
def test_a_bad_report_gets_one_message(measured, content, message):
    assert message in measured({"report": content}).refusal
