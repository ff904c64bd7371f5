"""What a commit message says: whether it fixes a defect, and which commit it blames."""

import re
from collections.abc import Sequence

from kcojit.fix_patterns import matches
from kcojit.history import routine
from kcojit.history.cjk import with_english_words

_MAX_LENGTH = 4000  # A longer message is a list of squashed commits, or a pasted log.
# A message says what it does first. Further down, the same words tell of other commits and other designs.
# Neither ends inside a word, or "fixtures" could become "fix".
_SUBJECT, _OPENING = re.compile(r".{0,100}\w*"), re.compile(r"(?s).{0,800}\w*")


def _words(alternatives: str) -> re.Pattern[str]:
    """For text that begins with a space. Seeking non-word characters is far quicker than testing for \\b."""
    return re.compile(rf"(\W)(?:{alternatives})\b", re.VERBOSE)


_TYPE = re.compile(r"\W*(?P<type>\w+)(?:\((?P<scope>[^)]*)\))?!?:")
_TRAILER = re.compile(r"\n[Ff]ixes:? +(?:[0-9a-f]{7}|\S*#\d|https?:)")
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
_BLAME = re.compile(
    r"""\W(?:reverts?|fixe[sd]|(?:introduced|caused|broken?|regressed)\ (?:in|by|with|since)
        |regression\ (?:in|from|since|of))
        [\s:]+(?:commit\s+)?(?:https?://\S+/commit/)?[`(\[]?([0-9a-f]{7,64})(?![0-9a-z_])""",
    re.VERBOSE,
)


def is_fix(message: str, own_patterns: Sequence[str] = ()) -> bool:
    if any(matches(pattern, message.strip()) for pattern in own_patterns):
        return True
    text = _normalised(message)
    has_trailer = bool(_TRAILER.search(message))
    # Most messages fail the first look, which spares them the dearer ones.
    if not has_trailer and not _names_defect(" " + _start(_OPENING, text)):
        return False
    if _declares_other_type(text) or routine.is_routine(text):
        return False
    title = " " + routine.merged_title(text)
    if _NO_DEFECT.search(title) or _PROSE.search(title):
        return _names_real_defect(title)
    opening = " " + _start(_OPENING, routine.without_squashed_commits(text))
    subject = _start(_SUBJECT, opening)
    if _PROSE.search(subject) or routine.quotes_release_notes(text):
        return _names_real_defect(subject)
    return has_trailer or _names_real_defect(opening)


def is_chore(message: str) -> bool:
    """Return whether all that a message fixes is tests or a merge, so that the code had no defect."""
    rest, count = routine.without_chores(" " + _normalised(message))
    return count > 0 and not _TRAILER.search(message) and not is_fix(rest)


def _normalised(message: str) -> str:
    return with_english_words(message.strip()[:_MAX_LENGTH]).lower()


def _names_real_defect(text: str) -> bool:
    return _names_defect(_NO_DEFECT.sub(r"\1", text))


def _declares_other_type(text: str) -> bool:
    """As a Conventional Commit does with "feat: ...", or with the scope in "fix(docs): ..."."""
    declared = _TYPE.match(text)
    if not declared:
        return False
    if declared["type"] in _FIX_TYPES:
        return declared["scope"] in _OTHER_SCOPES
    return declared["type"] in _OTHER_TYPES


def _names_defect(text: str) -> bool:
    return bool(_DEFECT_IN_SUBJECT.search(_start(_SUBJECT, text)) or _DEFECT.search(text))


def _start(part: re.Pattern[str], text: str) -> str:
    return next(part.finditer(text))[0]


def is_tidying(subject: str) -> bool:
    """Whether the subject speaks of upkeep rather than of new behaviour."""
    return bool(_TIDYING.search(" " + subject[:_MAX_LENGTH].lower()))


def blamed_hashes(message: str) -> list[str]:
    """The hashes, perhaps abbreviated, that a revert, a `Fixes:` trailer or plain words name as a cause."""
    return _BLAME.findall(" " + message.lower())
