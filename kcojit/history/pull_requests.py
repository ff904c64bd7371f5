"""Finding the pull requests that a history has merged, from merge commits and squashed commits."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kcojit.git.commits import Commit
from kcojit.history.graph import CommitGraph

_NUMBERED = re.compile(r".*\([#!]\d+\)$|Merged PR \d+")
_BRANCH_UPDATE = re.compile(r"(?i)merge (?:branch )?\S+(?: into \S+)? \(")
_HOST_MERGE = re.compile(r"Merge pull request #\d+|Merged in \S+|(?:Auto merge of|Merge) #\d+")
_BRANCH_MERGE = re.compile(r"Merge branch '([^']+)'(?: into '?(?:main|master|trunk|develop)'?)?$")
# A merge of such a branch brings many pull requests at once.
_LONG_LIVED_BRANCH = re.compile(r"(?:main|master|trunk|dev|develop|next|stable|maint\w*|release.*|v?\d.*)$")


class MergedPull(NamedTuple):
    """A merged pull request."""

    # The commit that landed it, with one parent, the main author of the branch, and the title as message.
    squashed: Commit
    commit_ids: list[str]  # Its own commits, and the one that landed it.


def merged_pulls(commits: Sequence[Commit], graph: CommitGraph) -> Iterator[MergedPull]:
    """Yield the pull requests among `commits`, newest first. `commits` come parents first."""
    by_position = {graph.position(commit.id): commit for commit in commits}
    merged: set[str] = set()
    for commit in reversed(commits):
        if commit.id in merged or not commit.parents:
            continue
        if not commit.is_merge:
            if _NUMBERED.match(commit.subject):
                yield MergedPull(commit._replace(message=commit.subject), [commit.id])
            continue
        title = _title_of_merge(commit)
        if title is None:
            continue
        own = []
        for position in _merged_positions(commit, graph):
            if position in by_position:
                own.append(by_position[position])
        ids = [commit.id, *(member.id for member in own)]
        merged.update(ids)
        if own:
            yield MergedPull(as_squashed(commit, own, commit.parents[0], title or own[0].subject), ids)


def as_squashed(tip: Commit, commits: Sequence[Commit], parent: str, title: str) -> Commit:
    """Return the one commit that a squash merge of `commits` would make, with the id and time of `tip`."""
    authors = Counter(commit.author for commit in commits if not commit.is_merge)
    author = max(authors, key=authors.__getitem__, default=tip.author)
    return tip._replace(parents=(parent,), author=author, message=title)


def _title_of_merge(merge: Commit) -> str | None:
    """Return the pull request's title, which is empty if it is not known, or None for another merge."""
    if _NUMBERED.match(merge.subject) and not _BRANCH_UPDATE.match(merge.subject):
        return merge.subject
    branch = _BRANCH_MERGE.match(merge.subject)
    if _HOST_MERGE.match(merge.subject) or (branch and not _LONG_LIVED_BRANCH.match(branch[1])):
        body = merge.message.strip().partition("\n")[2]
        return body.strip().partition("\n")[0]
    return None


def _merged_positions(merge: Commit, graph: CommitGraph) -> list[int]:
    """Return the ancestors of a merge that are not its first parent or an ancestor of that."""
    before = graph.ancestors_of_child(graph.positions(merge.parents[:1]))
    found = set()
    pending = graph.positions(merge.parents[1:])
    while pending:
        position = pending.pop()
        if position not in found and not before.has(position):
            found.add(position)
            pending += graph.parents(position)
    return sorted(found)
