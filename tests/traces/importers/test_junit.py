from xml.sax.saxutils import quoteattr

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kcojit.errors import KcojitError
from kcojit.traces.importers import inputs
from kcojit.traces.importers.junit import read_junit

CHILDREN = {
    "<failure/>": "failed",
    "<error>text</error>": "failed",
    "<skipped/>": "skipped",
    "<flakyFailure><error/></flakyFailure>": "flaky",
    "<system-out><![CDATA[<failure/>]]></system-out>": "passed",
}
CASE = '<testcase name="a"/>'
CASES = st.tuples(
    st.text("a<&'é語", min_size=1, max_size=4), st.lists(st.sampled_from([*CHILDREN]), max_size=3)
)


@given(st.lists(CASES, min_size=1, max_size=4), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_any_report_is_read_as_written(tmp_path_factory, cases, encoding):
    file = tmp_path_factory.getbasetemp() / "any.xml"
    body = "<error/>".join(
        f"<testcase name={quoteattr(name)}>{''.join(held)}</testcase>" for name, held in cases
    )
    file.write_text(f"<testsuite xmlns='urn:x' file='a.js'>{body}</testsuite>", encoding)

    def worst(children):
        return min(
            map(CHILDREN.get, children), key=["failed", "skipped", "flaky", "passed"].index, default="passed"
        )

    assert [(case.name, case.outcome, case.file) for case in read_junit([file])] == [
        (name, worst(children), "a.js") for name, children in cases
    ]


def test_too_many_tests_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "MAX_TESTS", 2)
    (tmp_path / "REPORT.XML").write_text(f"<testsuite>{CASE * 3}</testsuite>")

    with pytest.raises(KcojitError, match="over 2 tests"):
        read_junit([tmp_path])
