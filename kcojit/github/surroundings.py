"""Reading a repository's settings and its published model through the API."""

from kcojit import settings
from kcojit.github.project import Project
from kcojit.github.records import PullRequest
from kcojit.risk import model_file
from kcojit.risk.model import Model


def read_settings(project: Project, pull: PullRequest) -> settings.Settings:
    """The base branch's, which the pull request cannot change."""
    return settings.parse_settings(
        project.file(settings.FILE_NAME, pull.base_branch, settings.MAX_BYTES) or b""
    )


def read_model(project: Project, ref: str) -> Model | None:
    commit = project.find_ref(ref)
    content = commit and project.file(model_file.FILE_NAME, commit, model_file.MAX_BYTES)
    try:
        return model_file.decode(content) if content else None
    except model_file.ModelError as error:
        raise model_file.ModelError(f"the published model {error}.") from error
