"""Whether a finished run leaves anything to do. This imports only the standard library.

Most runs pass and change no comment. The Action finds that out here, before it installs any package.
"""

from kcojit.github import diagnosis_comment
from kcojit.github.api import WorkflowRun
from kcojit.github.comments import Commenter
from kcojit.github.run_artifacts import RunArtifacts
from kcojit.github.runs import find_pulls


def has_work(commenter: Commenter, run: WorkflowRun) -> bool:
    """Return False only if `handle_workflow_run` would write nothing for `run`. This only reads."""
    pulls = find_pulls(commenter.api, run)
    if not pulls:
        return False

    artifacts = RunArtifacts(commenter.api, run)
    if run.has_failed or artifacts.risk or artifacts.coverage:
        return True
    if not run.has_result:
        return False
    return any(diagnosis_comment.may_change(commenter, pull, run.workflow_id) for pull in pulls)
