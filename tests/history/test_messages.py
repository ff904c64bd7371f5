import pytest

from kcojit.history.messages import is_fix


@pytest.mark.parametrize(
    "message",
    [
        "Fix off-by-one in the pager",
        "fix(parser): accept empty input",
        "BUG: wrong sign",
        "Avoid a crash on empty carts",
        "Close the socket\n\nIt leaked on every retry.",
        'Revert "Cache the totals"',
        "Fix a typo, and fix the rounding",
        "Guard Document.parse against null\n\nIt crashed.",
        "Round the totals\n\n" + "Some reasons. " * 400 + "\n\nFixes #12",
        "Sorting not working for dates",
        "Round the totals\n\n" + "Some reasons. " * 80 + "\n\nFixes: 1234567 (Add totals)",
    ],
)
def test_fixes(message):
    assert is_fix(message)


@pytest.mark.parametrize(
    "message",
    [
        "",
        "Add a prefix option and a fixture",
        "Fix typo",
        "fix broken links",
        "docs: fix the crash example",
        "fix(docs): wrong name",
        "feat: report crashes",
        "Improve error messages",
        "Add debug output",
        "fixup! Add a prefix option",
        "Fix eslint errors",
        "Document the retry\n\nUsers who saw a crash asked for it.",
        "Add a cache\n\n" + "Some reasons. " * 80 + "Another design had problems.",
    ],
)
def test_other_changes(message):
    assert not is_fix(message)


def test_no_word_is_cut_into_another():
    assert not any(is_fix(f"Add {'x' * length} fixtures, correctness") for length in range(900))


def test_a_teams_own_pattern_sees_the_whole_message_as_written():
    assert is_fix("Round the totals\n\n" + "Some reasons. " * 400 + "\nTicket: SHOP-9", [r"(?-i:SHOP)-\d+"])
    assert not is_fix("Open shop-9", [r"(?-i:SHOP)-\d+"])
