"""Small diffs, given as line numbers."""

from kcojit.git.diffs import Diff, Edit, FileDiff


def files_of(changes):
    """`changes` maps a path to the lines that were rewritten in it."""
    files = {}
    for path, lines in changes.items():
        edits = [
            Edit(line - 1, [b"old\n"], line - 1, [f"{path}:{line}\n".encode()]) for line in sorted(lines)
        ]
        files[path] = FileDiff(path, path, edits)
    return files


def diff_of(changes, **fields):
    return Diff(files_of(changes), "the diff", **fields)
