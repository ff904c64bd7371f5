"""Reading commit messages: whether one describes a bug fix, and which commits it blames."""

import re
import unicodedata
from collections.abc import Sequence

from kcojit.fix_patterns import matches
from kcojit.lazy_patterns import compile_lazily

MAX_MESSAGE_LENGTH = 4000  # A longer message is a list of squashed commits, or a pasted log.
MAX_SUBJECT_LENGTH = 200

# A message says first what the commit does. Further down, the same words are about other commits.
# Neither pattern ends inside a word, or "fixtures" could become "fix".
_SUBJECT = compile_lazily(r".{0,100}\w*")
_OPENING = compile_lazily(r"(?s).{0,800}\w*")


def _words(alternatives: str) -> re.Pattern[str]:
    """Compile a search for whole words in text that begins with a space. It is much faster than \\b."""
    return compile_lazily(rf"(\W)(?:{alternatives})\b", re.VERBOSE)


# Words that also mean "change", such as 修正 and 수정, count only beside a word for an error.
_ENGLISH = {
    "debug": "デバグ|디버그",
    "typo": "错别字|錯別字|错字|錯字|拼写(?:错误)?|拼寫(?:錯誤)?|誤字|脱字|タイポ|오타",
    "docs": "文档|文檔|ドキュメント|문서",
    "comments": "注释|註釋|註解|주석",
    "tests": "(?:单元|單元)?(?:测试|測試)(?:用例)?|テスト|테스트",
    "merge conflicts": "合并冲突|合併衝突|コンフリクト",
    "bug": "バグ|不具合|버그|缺陷",
    "crash": "崩溃|崩潰|闪退|閃退|クラッシュ|크래시",
    "leak": "内存泄[漏露]|記憶體洩漏|メモリリーク|메모리 ?누수",
    "deadlock": "死锁|死鎖|デッドロック|데드락",
    "fix": (
        "修[复復]了?|(?:修正|解决|解決)(?=.{0,30}(?:问题|問題|错误|錯誤|异常|異常|报错))"
        "|(?:エラー|問題|障害|誤り)[をの]?(?:修正|解消)|(?:오류|에러|문제)[를을]? ?(?:수정|해결)"
    ),
}
_FIRST_CJK = "\u1100"
_CJK = "[\u1100-\u11ff\u3040-\u30ff\u3130-\u318f\u3400-\u9fff\uac00-\ud7af]+"


_VERSION = r"v?\d+(?:\.[\dx]+)+[\w.+-]*"
# Such as "[ci skip] ", "deps: " or an emoji.
_PREFIX = r"\W*(?:[^\]\n]{1,30}\]\W*)?(?:[\w./()-]{1,30}:\s+)?"
_END = r"(?:\sin\s/\S*)?(?:\s*[(\[].*)?\W*$"

# The long patterns are compiled on first use, to keep the hook quick.
_ROUTINE = rf"""(?x)(?:fixup|squash|amend)!
       | squashed\ '.*'\ (?:content|changes)\ from
       | merge\ .*(?:dependabot|renovate|release-please)[/-]
       | {_PREFIX}(?:
             (?:bump|update|upgrade)[sd]?\ \S+(?:\ requirement)?\ from\ \S*\d.*\ to\ \S*\d
           | (?:bump|update|upgrade)[sd]?\ (?:the\ \S+\ group|dependency\ \S+\ to)\b
           | (?:bump(?:ed)?|prepare[sd]?|preparing|cut|tag|publish)(?:\ (?:for|the|a|next|new))*
             \ (?:version|release|{_VERSION})(?:\ to\b|\ for\b|\W*$|\ {_VERSION}|\ release|\ *[(:])
           | (?:(?:bug\ ?fix|hotfix|patch|new)\ )?(?:release[sd]?|releasing|version)(?:\ version|\ of)?
             [\ :/-]+(?:\S+[\ @])?{_VERSION}(?:$|\ *[^\w\ ]|\ with\b)
           | (?:\S+\ )?{_VERSION}\ (?:(?:bug\ ?fix|hotfix|patch)\ )?released?{_END}
           | (?:(?:update[sd]?|add(?:ed|s)?|prepare)\ (?:the\ |an?\ )?)?
             (?:change\ ?log|changes\.\w+|release\ notes?|news\ (?:entry|file|fragment))
             (?:\.\w+)?(?:\W*$|\ (?:for|with|entry|entries|to)\b|:|\ \()
         )"""
# The subject may still describe a fix, but the body quotes release notes.
_QUOTES_NOTES = rf"""(?x){_PREFIX}(?:
             (?:bump|updat|upgrad|vendor|roll|pin)\w*\ (?:.*\ )?
             (?:{_VERSION}|dependenc(?:y|ies)|deps|submodules?|[0-9a-f]{{7,}}\.\.+[0-9a-f]{{7,}}){_END}
           | (?:{_VERSION}|release|version\ packages|pre-commit\ autoupdate|lock\ file\ maintenance){_END}
         )"""
# The phrase must end here: "fix the test runner" and "fix merge of headers" are real fixes.
_TEST_OR_MERGE_FIX = r"""(?x)\bfix(?:e[sd]|ing|up)?:?
    (?:\ (?:the|a|some|more|bad|failing|failed|broken|flaky|unit|integration|e2e)){0,3}
    \ (?: (?:tests?(?:\ failures?|\ cases?)?|specs|(?:merge|rebase)\ conflicts?)
          (?:\ (?:in|on|with)(?:\ \S+){1,3})?
        | merge | rebase | conflicts )
    (?=\ *(?:$|[\n,;(]|[.!](?!\w))|\ (?:after|again|and)\b)"""
_MERGE_TITLE = compile_lazily(r"merge (?:pull request|branch) .*\n\n|merged (?:pr \d+:|in .*\n\n) ?|merge \"")

_NEW_FEATURE = compile_lazily(
    rf"{_PREFIX}(?:add(?:s|ed)?|implement\w*|introduce\w*|feat(?:ure)?|support|new)\b"
)
_PULL_REQUEST = compile_lazily(r"\([#!]\d+\)\s*$")
_BULLET = compile_lazily(r"\n *[*-] ")
_GIT_SQUASH = "squashed commit of the following:"
_GIT_SQUASH_HEADER = compile_lazily(r"\ncommit [0-9a-f]{40,64}\n(?:\w+: .*\n)+")


_TYPE = compile_lazily(r"\W*(?P<type>\w+)(?:\((?P<scope>[^)]*)\))?!?:")
_TRAILER = compile_lazily(r"\n[Ff]ixes:? +(?:[0-9a-f]{7}|\S*#\d|https?:)")
_FIX_TYPES = {"fix", "bugfix", "hotfix", "bug"}
_OTHER_TYPES = {"build", "chore", "ci", "doc", "docs", "feat", "perf", "refactor", "style", "test", "tests"}
_OTHER_SCOPES = {*_OTHER_TYPES, "deps", "deps-dev", "changelog", "lint", "readme", "typo"}
_TRIVIA = (
    r"typos?|spelling|grammar|wording|docs?|documentation|docstrings?|javadocs?|comments?|readme|changelog"
    r"|(?:es|ts|py|cpp)?lint\w*|flake8|pyflakes|pep\ ?8|mypy|rubocop|clippy|checkstyle|style|formatting"
    r"|indent\w*|white\ ?spaces?|warnings?|checkpatch|sparse|cosmetic|ci|links?|licen[cs]e|copyright"
    r"|review\ (?:feedback|remarks|findings)|nits?"
)
_NO_DEFECT = _words(
    rf"""fix(?:e[sd]|ing|up)?(?:[ :]+[\w'-]+){{0,2}}?[ :]+(?:{_TRIVIA})
       | (?:{_TRIVIA}|review)\ fix(?:e[sd])?
       | -fix`?\ (?:option|flag) | bug\ report\ (?:form|template|link|button)s? | crash\ report(?:er|ing)
       | failure[ -](?:messages?|handl\w+|codes?|report\w*|check\w*|log\w*|pages?)
       | fixed[ -](?:size|width|length|point)\w*
       | bug(?:\ tracker|\ templates?|(?==)|-id)|crs-fixed"""
)
_DEFECT = _words(
    r"""(?:bug|hot)?fix(?:e[sd]|ing|up(?!!)|_\w+)?|bugs?|defects?|crash\w*|segfault\w*|leak(?:s|ed|ing)?
      | regressions?|deadlocks?|race\ conditions?|npe|null\ ?pointer\w*|off[ -]by[ -]one|use[ -]after[ -]free
      | infinite\ (?:loop|recursion)|incorrect(?:ly)?|erroneous(?:ly)?|fails|failure|problems?|unhandled
      | dereference|doesn't\ work|not\ work(?:ing)?|correctly"""
)
# In a body these words describe anything; in the subject they describe the change.
_DEFECT_IN_SUBJECT = _words(
    r"""revert(?:s|ed)?|correct(?:s|ed)?|wrong(?:ly)?|broken?|repair(?:s|ed)?|fail(?:ed|ing|ures)?|overflow
      | corrupt\w*|hangs?|oops|mistakes?|prevent|work\ ?around|proper(?:ly)?|ensure|miss(?:ed|ing)
      | forgot\w*"""
)
# Under such a subject, a body that speaks of defects is describing text, or code that never ran.
_PROSE = _words(r"docs?|document(?:ation|(?=\ ))|readme|typos?|cod(?:e|ing)\ ?style|unused|dead\ code")
_TIDYING = _words(
    r"""refactor\w*|clean\w*|renam\w+|mov(?:e[ds]?|ing)|simplif\w+|style|format\w*|lint\w*|typos?|docs?
      | document\w*|comments?|chore|tidy|unused|pep\ ?8|whitespace|bump|release|version|deprecat\w+|typing
      | types?|tests?|revert|remove[ds]?"""
)
_BLAME = compile_lazily(
    r"""\W(?:reverts?|fixe[sd]|(?:introduced|caused|broken?|regressed)\ (?:in|by|with|since)
        |regression\ (?:in|from|since|of))
        [\s:]+(?:commit\s+)?(?:https?://\S+/commit/)?[`(\[]?([0-9a-f]{7,64})(?![0-9a-z_])""",
    re.VERBOSE,
)


def is_fix(message: str, own_patterns: Sequence[str] = ()) -> bool:
    """Return whether the message describes a bug fix, or matches one of the project's `own_patterns`."""
    if any(matches(pattern, message.strip()) for pattern in own_patterns):
        return True
    text = _normalised(message)
    has_trailer = bool(_TRAILER.search(message))
    # Most messages fail this cheap check, and so skip the slower ones.
    if not has_trailer and not _names_defect(" " + _leading(_OPENING, text)):
        return False
    if _declares_other_type(text) or _is_routine(text):
        return False
    title = " " + _merged_title(text)
    if _NO_DEFECT.search(title) or _PROSE.search(title):
        return _names_real_defect(title)
    opening = " " + _leading(_OPENING, _without_squashed_commits(text))
    subject = _leading(_SUBJECT, opening)
    if _PROSE.search(subject) or _quotes_release_notes(text):
        return _names_real_defect(subject)
    return has_trailer or _names_real_defect(opening)


def fixes_only_tests_or_merge(message: str) -> bool:
    """Return whether all that a message fixes is tests or a merge, so that the code had no defect."""
    rest, count = re.subn(_TEST_OR_MERGE_FIX, "", " " + _normalised(message))
    return count > 0 and not _TRAILER.search(message) and not is_fix(rest)


def is_tidying(subject: str) -> bool:
    """Return whether the subject describes maintenance rather than new behaviour."""
    return bool(_TIDYING.search(" " + subject[:MAX_MESSAGE_LENGTH].lower()))


def blamed_hashes(message: str) -> list[str]:
    """Return the full or short hashes that a revert, a `Fixes:` trailer or plain words name as a cause."""
    return _BLAME.findall(" " + message.lower())


def _normalised(message: str) -> str:
    return _with_english_words(message.strip()[:MAX_MESSAGE_LENGTH]).lower()


def _names_real_defect(text: str) -> bool:
    return _names_defect(_NO_DEFECT.sub(r"\1", text))


def _declares_other_type(text: str) -> bool:
    """Return whether a Conventional Commit's type or scope rules out a fix, as in `feat:` or `fix(docs):`."""
    declared = _TYPE.match(text)
    if not declared:
        return False
    if declared["type"] in _FIX_TYPES:
        return declared["scope"] in _OTHER_SCOPES
    return declared["type"] in _OTHER_TYPES


def _names_defect(text: str) -> bool:
    return bool(_DEFECT_IN_SUBJECT.search(_leading(_SUBJECT, text)) or _DEFECT.search(text))


def _leading(part: re.Pattern[str], text: str) -> str:
    match = part.match(text)
    assert match is not None  # Both patterns match the empty string.
    return match[0]


def _with_english_words(text: str) -> str:
    """Translate the words that describe a fix, and put spaces between CJK text and other words."""
    if text.isascii():
        return text
    text = unicodedata.normalize("NFKC", text)
    # These patterns are slow to compile, and a name with an accent does not need them.
    if max(text) < _FIRST_CJK or not re.search(_CJK, text):
        return text
    for english, words in _ENGLISH.items():
        text = re.sub(words, f" {english} ", text)
    text = re.sub(_CJK, r" \g<0> ", text)
    return re.sub(" +", " ", text).strip()


def _is_routine(text: str) -> bool:
    """Return whether this is a dependency update, release, changelog entry or fixup, or a merge of one."""
    return bool(re.match(_ROUTINE, _subject(text)) or re.match(_ROUTINE, _merged_title(text)))


def _merged_title(text: str) -> str:
    """Return the title of the pull request that this message merges, or an empty string."""
    merge = _MERGE_TITLE.match(text)
    if not merge:
        return ""
    return _subject(text[merge.end() :])


def _quotes_release_notes(text: str) -> bool:
    return bool(re.match(_QUOTES_NOTES, _subject(text)))


def _without_squashed_commits(text: str) -> str:
    """Remove the list of a branch's commits from a squash message: they fix the branch's own new code.

    The first commit stays, as it says what the branch is for, unless the subject announces a feature.
    """
    if text.startswith(_GIT_SQUASH):
        oldest = _GIT_SQUASH_HEADER.split(text)[-1]
        return oldest.strip()
    text = text.partition(_GIT_SQUASH)[0].partition("\n# conflicts:")[0]
    subject = _subject(text)
    if _NEW_FEATURE.match(subject):
        return _BULLET.split(text, maxsplit=1)[0]
    if _PULL_REQUEST.search(subject):
        return "\n* ".join(text.split("\n* ")[:2])
    return text


def _subject(text: str) -> str:
    return text[:MAX_SUBJECT_LENGTH].partition("\n")[0].rstrip()
