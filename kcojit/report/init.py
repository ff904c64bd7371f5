"""What `kcojit init` did or would do, as terminal text and as a diff."""

import difflib
import io
import shlex

from kcojit.terminal import printable
from kcojit.workflows.plan import Plan

_NO_TEST_STEP = (
    "Found no step that runs tests on pull requests, so failed tests will not be explained. "
    "Add one and run 'kcojit init' again, or add the explain step by hand (see docs/init.md)."
)
_ENTERPRISE = "On Enterprise Server, add an upload after each kcojit step (see docs/action.md)."


def as_text(plan: Plan, *, is_dry_run: bool, is_at_root: bool = True) -> str:
    edited, created = ("Would edit", "Would create") if is_dry_run else ("Edited", "Created")
    lines = []
    for change in plan.changes.values():
        lines.append(f"{created if change.before is None else edited} {change.path}")
        lines += [f"  {summary}" for summary in change.summaries]
    lines += [f"Skipped {reason}" for reason in plan.skipped]
    for edit in plan.manual_edits:
        lines += ["", f"Cannot safely edit {edit.path}. By hand, {edit.instruction}:", ""]
        lines += [f"    {line}" for line in edit.lines]
    if not plan.has_test_steps:
        lines += ["", _NO_TEST_STEP]
    if plan.changes and "/enterprise@" in plan.action:
        lines += ["", _ENTERPRISE]
    lines += ["", *_next_steps(plan, is_dry_run, is_at_root)]
    return "\n".join(map(printable, lines)).lstrip("\n")


def as_diff(plan: Plan) -> bytes:
    """Return the changes as a patch that `git apply` accepts."""
    lines = []
    for change in plan.changes.values():
        path = change.path.encode(errors="surrogateescape")
        old_path = b"/dev/null" if change.before is None else b"a/" + path
        before = io.BytesIO((change.before or "").encode()).readlines()
        after = io.BytesIO(change.after.encode()).readlines()
        for line in difflib.diff_bytes(difflib.unified_diff, before, after, old_path, b"b/" + path):
            lines.append(line)
            if not line.endswith(b"\n"):
                lines.append(b"\n\\ No newline at end of file\n")
    return b"".join(lines)


def _next_steps(plan: Plan, is_dry_run: bool, is_at_root: bool) -> list[str]:
    if not plan.changes:
        return ["Nothing was changed." if plan.manual_edits else "Nothing to change: kcojit is set up."]
    if is_dry_run:
        return ["Nothing was changed. To make these changes, run the command without --dry-run."]

    paths = [*plan.changes, *(edit.path for edit in plan.manual_edits)]
    prefix = "" if is_at_root else ":/"
    return [
        f"The new steps use {plan.action}. Review the changes, and commit them:",
        "",
        f"    git add {shlex.join(prefix + path for path in dict.fromkeys(paths))}",
        "    git commit -m 'Set up kcojit'",
        "",
        "The diagnosis comment and the nightly training start once this is on the default branch.",
    ]
