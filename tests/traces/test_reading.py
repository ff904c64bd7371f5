import gzip
import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kcojit.errors import KcojitError
from kcojit.traces import formats, reading
from kcojit.traces.reading import TraceError, load_traces, parse_trace
from kcojit.traces.trace import Frame, Function, TestResult, Trace, merge

from plain_traces import plain, saved, trace_of

TESTS = {"t": ("failed", {"src/a.py": [11, 12]}, [["src/a.py", 12, "total"]])}
PLAIN = plain(
    TESTS, functions=[("src/a.py", "Cart.total", 10, 24)], imported={"src/a.py": [1]}, commit="abc123"
)
# Version 1 as released. Every later release must read it, and this one must pass over what those add.
RECORDED = [
    {"kcojit_trace": 1, "commit": "abc123", "job": "", "attempt": 1, "folder": ".", "later": 1},
    {"type": "file", "path": "src/a.py", "checksum": 7, "functions": [["Cart.total", 10, 24]]},
    {"type": "imports", "lines": {"0": [1]}},
    {"type": "start", "id": "t"},
    {"type": "later"},
    {**PLAIN["tests"][0], "type": "test", "phase": "call", "exception": "KeyError", "duration": 0.1},
    {"type": "end"},
]


def as_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def with_test(**changes):
    return json.dumps({**PLAIN, "tests": [{**PLAIN["tests"][0], **changes}]}).encode()


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(PLAIN).encode(),
        gzip.compress(json.dumps({**PLAIN, "unknown": {"lines": "many"}}).encode()),
        json.dumps(PLAIN, indent=2).replace("\n", "\r\n").encode("utf-8-sig"),
        json.dumps(PLAIN).encode("utf-16"),
        json.dumps(PLAIN).replace("src/", "./src\\\\").encode(),
        gzip.compress(as_lines(RECORDED)),
        b"\xef\xbb\xbf" + as_lines(RECORDED).replace(b"\n", b"\r\n\r\n"),
    ],
    ids=["plain", "gzip", "bom", "utf-16", "backslashes", "recorded", "recorded and saved again"],
)
def test_every_form_reads_alike(content):
    trace = parse_trace(content, "x")

    (test,) = trace.tests
    assert (test.id, test.outcome, test.lines.by_path()) == ("t", "failed", {"src/a.py": {11, 12}})
    assert test.traceback == (Frame("src/a.py", 12, "total"),)
    assert trace.functions == [Function("src/a.py", "Cart.total", 10, 24)]
    assert (trace.commit, trace.import_lines.by_path()) == ("abc123", {"src/a.py": {1}})


REFUSED = [
    (b"", "not valid JSON"),
    (b"\xff\xff\xff\xff", "not UTF-8"),
    (b"[]", "not a trace"),
    (b"[" * 100_000, "too deep"),
    (gzip.compress(as_lines(RECORDED))[:-20], "cut short"),
    (as_lines([{"kcojit_trace": 2}]), "Upgrade kcojit"),
    (with_test(id=None), r"expected 'str', got 'null' at 'tests\[0\].id'"),
    (b'{"files": [], "tests": [{"outcome": "passed", "lines": {}}]}', "missing required field 'id'"),
    (as_lines([RECORDED[0], []]), "a record is not an object"),
    (with_test(outcome="red"), "outcome is 'red'"),
    (with_test(lines={"1": [1]}), "not in the list"),
    (with_test(lines={"0": [-1]}), "line numbers"),
    (with_test(lines={"0": [1.5]}), "line numbers"),
    (with_test(lines={"0": "12"}), "line numbers"),
    (with_test(lines={"0": [10**8]}), "not between"),
    (saved({"t": ("failed", {"x" * 2000: [1]})}), r"length <= 1024 at 'files\[0\]'"),
]


@pytest.mark.parametrize(("content", "cause"), REFUSED, ids=[cause for _, cause in REFUSED])
def test_a_bad_trace_is_refused_with_its_name_and_the_cause(content, cause):
    with pytest.raises(TraceError, match=rf"^x\.json .*{cause}"):
        parse_trace(content, "x.json")


@pytest.mark.parametrize(
    ("module", "limit"),
    [
        (reading, "MAX_BYTES"),
        (reading, "MAX_CONTAINERS"),
        (formats, "MAX_FILES"),
        (formats, "MAX_FUNCTIONS"),
        (formats, "MAX_TESTS"),
    ],
)
@pytest.mark.parametrize(
    "content", [json.dumps(PLAIN).encode(), as_lines(RECORDED)], ids=["plain", "recorded"]
)
def test_limits_hold_in_both_formats(monkeypatch, module, limit, content):
    packed = gzip.compress(content)
    monkeypatch.setattr(module, limit, len(packed) if limit == "MAX_BYTES" else 0)

    with pytest.raises(TraceError, match="over"):
        parse_trace(packed, "x")


# To list every character that UTF-8 can encode takes Hypothesis several seconds.
SHORT_TEXT = st.text('a0./\\"[ \n\0é語\U0001f600\udc80', max_size=3)
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | SHORT_TEXT,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(["0", "lines"]), inner),
)


@given(ANY_JSON)
def test_any_value_in_any_field_is_read_or_refused(value):
    contents = [json.dumps({**PLAIN, key: value}).encode() for key in PLAIN]
    contents += [
        as_lines([*RECORDED[:at], {**record, key: value}, *RECORDED[at + 1 :]])
        for at, record in enumerate(RECORDED)
        for key in record
    ]
    for content in contents:
        try:
            trace = parse_trace(content, "x")
        except TraceError:
            continue
        assert all(set(test.lines.paths) <= trace.files.keys() for test in trace.tests)


def test_a_folder_merges_its_traces_and_passes_over_other_json(tmp_path):
    (tmp_path / "shard").mkdir()
    (tmp_path / "shard/a.json").write_bytes(saved({"both": ("failed", {"a.py": [1]}), "a": ("passed", {})}))
    (tmp_path / "b.json.gz").write_bytes(gzip.compress(saved({"both": ("failed", {"b.py": [2]})})))
    (tmp_path / "coverage.json").write_text('{"files": {}}')
    skipped = []

    trace = load_traces([tmp_path], skipped.append)

    assert {test.id: test.lines.by_path() for test in trace.tests} == {
        "a": {},
        "both": {"a.py": {1}, "b.py": {2}},
    }
    assert skipped == [tmp_path / "coverage.json"]
    with pytest.raises(TraceError, match="not a trace"):
        load_traces(skipped, print)


def test_only_the_last_attempt_of_a_job_gives_outcomes():
    first = trace_of({"a": ("failed", {}), "b": ("failed", {"only.py": [1]})}, job="unit")
    second = trace_of({"a": ("passed", {})}, job="unit", attempt=2)
    other = trace_of({"c": ("passed", {})}, job="lint")

    trace = merge([second, first, other])

    assert {test.id: test.outcome for test in trace.tests} == {"a": "flaky", "b": "unrun", "c": "passed"}
    assert "only.py" in trace.files


@pytest.mark.parametrize(
    ("processes", "outcomes"),
    [
        ([(1, ["failed", "passed"])], ["flaky"]),
        ([(1, ["failed"]), (2, ["passed"])], ["flaky"]),
        ([(1, ["failed"]), (1, ["passed"])], ["failed", "passed"]),
    ],
    ids=["one process", "two attempts", "two Pythons"],
)
def test_a_recorded_pass_makes_a_failure_flaky_unless_it_is_from_a_parallel_process(processes, outcomes):
    traces = []
    for attempt, results in processes:
        records = [{**RECORDED[0], "attempt": attempt}, RECORDED[1]]
        records += [{**RECORDED[5], "outcome": result} for result in results]
        traces.append(parse_trace(as_lines(records), "x"))

    assert [test.outcome for test in merge(traces).tests] == outcomes


def test_a_path_that_is_not_utf8_is_kept():
    path = "caf\udce9.py"

    trace = parse_trace(saved({"t": ("failed", {path: [1]}, [[path, 1, None], [path, None, "f"]])}), "x")

    assert list(trace.files) == [path]
    assert trace.tests[0].traceback == (Frame(path, 1, ""),)


def test_a_failure_keeps_its_checksums_so_that_a_later_edit_shows():
    red = replace(trace_of(TESTS, job="old"), files={"src/a.py": 1})
    green = replace(trace_of({"t": ("passed", {"src/a.py": [11]})}), files={"src/a.py": 2})

    assert merge([red, green]).files == merge([green, red]).files == red.files


def test_only_traces_of_one_commit_merge():
    assert merge([trace_of(TESTS, commit="aaaa"), trace_of(TESTS, commit="aaaa12")]).commit == "aaaa12"
    with pytest.raises(KcojitError, match="different commits"):
        merge([trace_of(TESTS, commit="aaaa"), trace_of(TESTS, commit="bbbb")])


@pytest.mark.parametrize("step", [1, -1])
def test_a_merged_failure_keeps_its_traceback_whichever_file_comes_first(step):
    frames = (Frame("a.js", 7, "adds"),)
    results = [TestResult("a.js::adds", "failed"), TestResult("a.js::adds", "failed", traceback=frames)]

    merged = merge([Trace({}, [result]) for result in results[::step]])

    assert [test.traceback for test in merged.tests] == [frames]
