import re

import pytest

from kcojit.errors import KcojitError
from kcojit.history.messages import fixes_only_tests_or_merge, is_fix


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


NOTES = "\n\nRelease notes:\n\n- Fixed a crash on empty input\n\nFixes #12"


@pytest.mark.parametrize(
    "subject",
    [
        "Bump left-pad from 1.2.0 to 1.3.0 in /web (#7)",
        "Bump fix-path from 3 to 4",
        "Bump the npm group across 2 directories with 5 updates",
        "[Security] Update attrs requirement from ~=22.1 to ~=23.1",
        "Update dependency vite to v5 (#9)",
        "fix(deps): update module golang.org/x/net to v0.17.0",
        "deps: upgrade libuv to 1.44.2",
        "\u2b06\ufe0f Update dependencies",
        "[pre-commit.ci] pre-commit autoupdate",
        "Squashed 'libs/tax/' changes from 1234567..89abcde",
        "Release 2.4.1",
        "Bugfix release 2.4.1",
        "Release v2.4.1: bug fixes",
        "v2.4.1",
        "Version Packages (#80)",
        "Bump version to 2.4.1",
        "Prepare for the next release",
        "Update CHANGELOG.md",
        "Add changelog entry for the crash fix",
        "Merge pull request #5 from shop/dependabot/pip/attrs-23.1",
        "Merge pull request #6 from shop/next\n\nRelease 2.4.1",
        "Merged PR 6: Bump attrs from 22.1 to 23.1",
        "fixup! Fix the rounding",
        "squash! Add totals",
    ],
)
def test_a_routine_commit_is_no_fix_whatever_it_quotes(subject):
    assert not is_fix(subject + NOTES)


@pytest.mark.parametrize(
    "message",
    [
        "Merge pull request #8 from shop/fix-text\n\nFix typo in the banner",
        "Fix review comments",
        "Add a --fix option",
        "Add export (#4)\n\n* fix a crash in the new dialog\n\n* tidy",
        "Export as CSV (#4)\n\n* first draft\n\n* fix off-by-one\n\n* Revert the draft",
        "Support CSV\n\n- write rows\n- fix quoting",
        "CSV export\n\nSquashed commit of the following:\n\n    Fix quoting",
        f"Squashed commit of the following:\n\ncommit {'a' * 40}\nAuthor: A\n\n    Fix quoting\n"
        f"\ncommit {'b' * 40}\nAuthor: A\n\n    Add export",
    ],
)
def test_mending_a_branchs_own_work_is_no_fix(message):
    assert not is_fix(message)


@pytest.mark.parametrize(
    "message",
    [
        "Fix the rounding (#4)\n\n* round up\n\n* fix tests",
        "Round half up (#4)\n\n* Fix the rounding\n\n* tidy",
        "Round half up (#4)\n\n* round\n\n* tidy\n\nFixes #3",
        "Release the lock on failure",
        "Bump the buffer size to fix an overflow",
        "Update the timeout to 2.5 to fix a hang",
        "Fix the test runner's exit code",
        "Fix merge of nested options",
        "Fix conflicts with other plugins",
        "Fix tests and fix the rounding",
        "Fix a crash in version 2.4.1",
        "Changelog parser: fix a crash",
    ],
)
def test_a_fix_that_resembles_a_routine_commit(message):
    assert is_fix(message)
    assert not fixes_only_tests_or_merge(message)


@pytest.mark.parametrize(
    "message",
    [
        "Fix tests",
        "fix failing unit tests on Windows",
        "Fixed the test.",
        "Fix merge conflict in cart.py",
        "fix conflicts after rebase",
        "修复单元测试",
    ],
)
def test_chores(message):
    assert fixes_only_tests_or_merge(message)


@pytest.mark.parametrize(
    "message",
    [
        "处理支付bug",
        "hotfix订单金额",
        "fix\uff1a金额",
        "修复订单金额",
        "解决无法登录的问题",
        "不具合を修正",
        "결제 오류 수정",
    ],
)
def test_fixes_in_cjk_text(message):
    assert is_fix(message)


@pytest.mark.parametrize(
    "message",
    [
        "添加debug日志",
        "支持prefix参数",
        "修复错别字",
        "修复README",
        "feat\uff1a修复工具",
        "文言を修正",
        "디버그 로그 추가",
        "préfix",
    ],
)
def test_other_changes_in_cjk_or_accented_text(message):
    assert not is_fix(message)


def test_a_pattern_that_backtracks_for_ever_is_stopped_and_named():
    with pytest.raises(KcojitError, match=re.escape("fix_patterns entry '^(a|aa)+$' was stopped")):
        is_fix("a" * 200 + "!", ["BUG", "^(a|aa)+$"])


def test_no_word_is_cut_into_another():
    assert not any(is_fix(f"Add {'x' * length} fixtures, correctness") for length in range(900))


def test_a_teams_own_pattern_sees_the_whole_message_as_written():
    assert is_fix("Round the totals\n\n" + "Some reasons. " * 400 + "\nTicket: SHOP-9", [r"(?-i:SHOP)-\d+"])
    assert not is_fix("Open shop-9", [r"(?-i:SHOP)-\d+"])
