"""Finding the changes to paths that the team lists under `watch`."""

from collections.abc import Sequence

from pathspec import GitIgnoreSpec

from kcojit.git.changes import FileChange
from kcojit.review.findings import Finding
from kcojit.risk.branch import MAX_SENTENCE_LENGTH
from kcojit.settings import Watch
from kcojit.wording import shorten


def find_watched(
    watches: Sequence[Watch], changes: Sequence[FileChange], other_paths: Sequence[str]
) -> list[Finding]:
    """Return a finding for each watched file. `other_paths` are changed submodules and symbolic links."""
    specs = [(GitIgnoreSpec.from_lines(watch.patterns), watch.reason) for watch in watches]
    other_changes = [FileChange(path, path, None, None) for path in other_paths]
    findings = []
    for change in [*changes, *other_changes]:
        reasons = []
        for spec, reason in specs:
            if spec.match_file(change.path) or spec.match_file(change.old_path):
                reasons.append(reason)
        if reasons:
            findings.append(_finding(change, "; ".join(filter(None, dict.fromkeys(reasons)))))
    return findings


def _finding(change: FileChange, reason: str) -> Finding:
    reason = shorten(reason, MAX_SENTENCE_LENGTH)
    if not change.edits:
        return Finding("watched", change.path, (1, 1), detail=reason)
    first, last = change.edits[0], change.edits[-1]
    start = first.new_offset + 1 if first.added else max(first.new_offset, 1)
    lines = start, max(last.new_offset + len(last.added), start)
    deleted = None
    if not any(edit.added for edit in change.edits):
        deleted = first.old_offset + 1, last.old_offset + len(last.removed)
    return Finding("watched", change.path, lines, detail=reason, deleted_lines=deleted)
