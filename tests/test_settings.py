from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kcojit.errors import KcojitError
from kcojit.history.messages import is_fix
from kcojit.settings import Settings, parse_settings

TEXT = "# Ours\nblock_above: 0.8\nretrain: no\n"
DOUBLING_MERGES = b"".join(b"k%d: &a%d {<<: *a%d, <<: *a%d}\n" % (n, n + 1, n, n) for n in range(40))


@pytest.mark.parametrize(
    "content",
    [TEXT.encode(), TEXT.encode("utf-8-sig"), TEXT.encode("utf-16"), TEXT.replace("\n", "\r\n").encode()],
)
def test_settings_as_editors_save_them(content):
    assert parse_settings(content) == Settings(block_above=0.8, retrain=False)


@pytest.mark.parametrize(
    "pattern", [rb"'\bDEF-\d+'", rb'"\bDEF-[0-9]+"', rb"'\b[[:upper:]]{3}-[[:digit:]]+'"]
)
def test_a_fix_pattern_as_people_type_it(pattern):
    patterns = parse_settings(b"fix_patterns: [%b]" % pattern).fix_patterns

    assert [is_fix(subject, patterns) for subject in ("def-12", "UNDEF-12", "DEF-x")] == [True, False, False]


@pytest.mark.parametrize("content", [b"", b"# Nothing yet\n", b"---\n", b"block_above:\n"])
def test_an_empty_file_gives_the_defaults(content):
    assert parse_settings(content) == Settings()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            b"retrain: no\nblock-abve: 0.8\n",
            "line 2: unknown setting 'block-abve'. Did you mean 'block_above'",
        ),
        (b"colour: red\n", "Use one of: block_above"),
        (b"block_above: 80\n", "from 0 to 1"),
        (b"block_above: 0,8\n", "from 0 to 1"),
        (b"block_above: yes\n", "from 0 to 1"),
        (b"block_above: .nan\n", "from 0 to 1"),
        (b"\nsampler: smote\n", "line 2: 'sampler' has an invalid value. Use kco or none"),
        (b'risk_comment: "\\ud800"\n', "invalid value"),
        (b"history_window: true\n", "a number of commits"),
        (b"!!set {retrain}\n", "holds no settings"),
        (b"model_ref: --force\n", "full ref name"),
        (b"fix_patterns: ['(']\n", r"entry '\(' is not valid"),
        (b"fix_patterns: ['BUG|']\n", "matches empty text"),
        (b"fix_patterns: ['((a{999}){999}){999}']\n", "repeats too much"),
        (b"fix_patterns: [7]\n", "regular expressions"),
        (b"retrain: yes\nretrain: no\n", "line 2: 'retrain' is set twice"),
        (b"retrain:no\n", "key: value"),
        (b"a: 1\n\tb: 2\n", "line 2: not valid YAML"),
        (b"retrain: !!python/name:os.system\n", "not valid YAML"),
        (b"retrain:\n" + b"- " * 5000, "line 2: nested too deeply"),
        (b"retrain: !!bool maybe\n", "not valid YAML"),
        (b'fix_patterns: ["BUG-\\d+"]\n', "single quotes"),
        (b'block_above: "0.8"\n', "without quotes"),
        (b"&all\nbug_labels: [*all]\nk: &a0 {x: 1}\n" + DOUBLING_MERGES, "a list of labels"),
        (b"#" * 70_000, "over 64 KiB"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_named(content, message):
    with pytest.raises(KcojitError, match=message):
        parse_settings(content)


PIECES = [
    "retrain",
    "block_above",
    "fix_patterns",
    "no",
    "0.5",
    "2020-13-01",
    "!!int ",
    "!!set ",
    "&a ",
    "*a",
    "<<",
]


@given(st.lists(st.sampled_from([*PIECES, ": ", "- ", "? ", *"\n[]{},'\"\\(#\t"])))
def test_any_text_gives_usable_settings_or_one_line(pieces):
    with suppress(KcojitError):
        settings = parse_settings("".join(["block_above: ", *pieces]).encode())
        assert settings.block_above is None or 0 <= settings.block_above <= 1
