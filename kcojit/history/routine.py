"""Recognising messages whose fix words belong to other commits. All text here is in lower case."""

import re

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
# The subject may still tell of a fix, but the body quotes release notes.
_QUOTES_NOTES = rf"""(?x){_PREFIX}(?:
             (?:bump|updat|upgrad|vendor|roll|pin)\w*\ (?:.*\ )?
             (?:{_VERSION}|dependenc(?:y|ies)|deps|submodules?|[0-9a-f]{{7,}}\.\.+[0-9a-f]{{7,}}){_END}
           | (?:{_VERSION}|release|version\ packages|pre-commit\ autoupdate|lock\ file\ maintenance){_END}
         )"""
# The phrase must end here: "fix the test runner" and "fix merge of headers" are no chores.
_CHORE = r"""(?x)\bfix(?:e[sd]|ing|up)?:?
    (?:\ (?:the|a|some|more|bad|failing|failed|broken|flaky|unit|integration|e2e)){0,3}
    \ (?: (?:tests?(?:\ failures?|\ cases?)?|specs|(?:merge|rebase)\ conflicts?)
          (?:\ (?:in|on|with)(?:\ \S+){1,3})?
        | merge | rebase | conflicts )
    (?=\ *(?:$|[\n,;(]|[.!](?!\w))|\ (?:after|again|and)\b)"""
_MERGE_TITLE = re.compile(r"merge (?:pull request|branch) .*\n\n|merged (?:pr \d+:|in .*\n\n) ?|merge \"")

_NEW_FEATURE = re.compile(rf"{_PREFIX}(?:add(?:s|ed)?|implement\w*|introduce\w*|feat(?:ure)?|support|new)\b")
_PULL_REQUEST = re.compile(r"\([#!]\d+\)\s*$")
_BULLET = re.compile(r"\n *[*-] ")
_GIT_SQUASH = "squashed commit of the following:"
_GIT_SQUASH_HEADER = re.compile(r"\ncommit [0-9a-f]{40,64}\n(?:\w+: .*\n)+")


def is_routine(text: str) -> bool:
    """Return whether this is a dependency update, release, changelog entry or fixup, or a merge of one."""
    return bool(re.match(_ROUTINE, _subject(text)) or re.match(_ROUTINE, merged_title(text)))


def merged_title(text: str) -> str:
    """Return the title of the pull request that this message merges, or an empty string."""
    merge = _MERGE_TITLE.match(text)
    return _subject(text[merge.end() :]) if merge else ""


def without_chores(text: str) -> tuple[str, int]:
    """Remove phrases such as "fix tests" and "fix merge conflict", and count them."""
    return re.subn(_CHORE, "", text)


def quotes_release_notes(text: str) -> bool:
    return bool(re.match(_QUOTES_NOTES, _subject(text)))


def without_squashed_commits(text: str) -> str:
    """Remove the list of a branch's commits from a squash message: they fix the branch's own new code.

    The first commit stays, as it tells what the branch is for, unless the subject announces a feature.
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
    return text[:200].partition("\n")[0].rstrip()
