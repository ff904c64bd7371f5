"""The REST operations that kcojit uses. A handler that returns nothing answers 404."""

import re
from urllib.parse import urlencode

from fake_github.web import Reply, route

REPO = "/repos/{owner}/{repo}"
_MAX_COMMENT = 65_536
_MAX_PATCH_LINES = 2000
_MAX_COMPARED_FILES = 300
_MAX_PULL_FILES = 3000


def _page(project, request, items, key=None):
    size, page = min(int(request.query.get("per_page", 30)), 100), int(request.query.get("page", 1))
    shown = items[(page - 1) * size : page * size]
    following = f"{project.github.api_url}{request.path}?{urlencode(request.query | {'page': page + 1})}"
    link = {"Link": f'<{following}>; rel="next"'} if page * size < len(items) else {}
    return Reply(200, {"total_count": len(items), key: shown} if key else shown, link)


def _files(project, span):
    """As on GitHub, a patch lacks its header and its last line break, and a large change has no patch."""
    output = project.remote.run("diff", "--raw", "--patch", "-M", "-z", span).stdout
    listing, _, diff = output.partition("\0\0")
    entries = re.findall(r":[^\0]* (?:R\d+\0([^\0]+)|([A-Z]))\0([^\0]+)", listing)
    patches = re.split(r"(?m)^diff --git ", diff)[1:]
    statuses = {"A": "added", "D": "removed", "": "renamed"}
    files = []
    for (old_path, letter, path), patch in zip(entries, patches, strict=True):
        file = {"filename": path, "status": statuses.get(letter, "modified")}
        if old_path:
            file["previous_filename"] = old_path
        hunks = re.search(r"(?ms)^@@.*(?=\n\Z)", patch)
        if hunks and hunks[0].count("\n") < _MAX_PATCH_LINES:
            file["patch"] = hunks[0]
        files.append(file)
    return files


def _commits(project, *revisions):
    """Newest first. Empty if a revision is unknown."""
    commits = []
    for line in project.remote.run("log", "--format=%H%x09%P%x09%s", *revisions, "--").stdout.splitlines():
        id, parents, message = line.split("\t")
        parents = [{"sha": each} for each in parents.split()]
        commits.append({"sha": id, "parents": parents, "commit": {"message": message}})
    return commits


def _find_comment(project, id):
    found = (
        (thread, each) for thread in project.comments.values() for each in thread if each["id"] == int(id)
    )
    return next(found, (None, None))


def _too_long(request):
    return len(request.json["body"]) > _MAX_COMMENT and Reply.error(422, "Body is too long")


@route("GET", REPO + "/pulls")
def list_pulls(project, request):
    pulls = [pull for pull in project.pulls.values() if pull["state"] == request.query.get("state", "open")]
    if "head" in request.query:
        # GitHub looks in only one of the owner's repositories.
        owner, _, branch = request.query["head"].partition(":")
        homes = [project.json, *(pull["head"]["repo"] for pull in project.pulls.values())]
        home = next((each for each in homes if each["owner"]["login"] == owner), None)
        pulls = [pull for pull in pulls if (pull["head"]["repo"], pull["head"]["ref"]) == (home, branch)]
    return _page(project, request, pulls[::-1])


@route("GET", REPO + "/pulls/{pull_number}")
def get_pull(project, request, pull_number):
    return (pull := project.pulls.get(int(pull_number))) and Reply(200, pull)


@route("GET", REPO + "/pulls/{pull_number}/files")
def list_files(project, request, pull_number):
    pull = project.pulls[int(pull_number)]
    files = _files(project, f"{pull['base']['ref']}...{pull['head']['sha']}")
    return _page(project, request, files[:_MAX_PULL_FILES])


@route("GET", REPO + "/pulls/{pull_number}/commits")
def list_pull_commits(project, request, pull_number):
    pull = project.pulls[int(pull_number)]
    return _page(project, request, _commits(project, f"{pull['base']['ref']}..{pull['head']['sha']}")[::-1])


@route("GET", REPO + "/commits")
def list_commits(project, request):
    commits = _commits(project, request.query["sha"])
    return commits and _page(project, request, commits)


@route("GET", REPO + "/commits/{ref}")
def get_commit(project, request, ref):
    commits = _commits(project, "-1", ref)
    return Reply(200, commits[0]) if commits else Reply.error(422, f"No commit found for SHA: {ref}")


@route("GET", REPO + "/compare/{basehead}")
def compare(project, request, basehead):
    merge_base = project.remote.run("merge-base", *basehead.split("...")).stdout.strip()
    if not merge_base:
        return None
    files = _files(project, basehead)[:_MAX_COMPARED_FILES]
    return Reply(200, {"merge_base_commit": {"sha": merge_base}, "files": files})


@route("GET", REPO + "/issues")
def list_issues(project, request):
    shown = (each for each in project.issues if project.json["has_issues"] or "pull_request" in each)
    return _page(project, request, [each for each in shown if each["state"] == request.query["state"]])


@route("GET", REPO + "/issues/{issue_number}/comments")
def list_comments(project, request, issue_number):
    return _page(project, request, [dict(comment) for comment in project.comments[int(issue_number)]])


@route("POST", REPO + "/issues/{issue_number}/comments")
def create_comment(project, request, issue_number):
    pull = project.pulls[int(issue_number)]
    return _too_long(request) or Reply(
        201, project.comment(pull, request.json["body"], request.account.login)
    )


@route("PATCH", REPO + "/issues/comments/{comment_id}")
def update_comment(project, request, comment_id):
    _, comment = _find_comment(project, comment_id)
    if comment and not _too_long(request):
        comment["body"] = request.json["body"]
    return _too_long(request) or (comment and Reply(200, comment))


@route("DELETE", REPO + "/issues/comments/{comment_id}")
def delete_comment(project, request, comment_id):
    thread, comment = _find_comment(project, comment_id)
    if comment:
        thread.remove(comment)
    return comment and Reply(204)


@route("GET", REPO + "/actions/workflows/{workflow_id}/runs")
def list_runs(project, request, workflow_id):
    fields = {"branch": "head_branch", "head_sha": "head_sha", "status": "status"}
    wanted = {field: request.query[name] for name, field in fields.items() if name in request.query}
    # Filters are served from a search index, which may be stale.
    known = project.indexed_runs if wanted else project.runs
    wanted["workflow_id"] = int(workflow_id)
    runs = [run for _, run in sorted(known.items(), reverse=True) if run == run | wanted]
    return _page(project, request, runs, "workflow_runs")


@route("GET", REPO + "/actions/runs/{run_id}/artifacts")
def list_artifacts(project, request, run_id):
    artifacts = [each for each in project.artifacts.values() if each["workflow_run"]["id"] == int(run_id)]
    return _page(project, request, artifacts, "artifacts")


@route("GET", REPO + "/actions/artifacts/{artifact_id}/{archive_format}")
def download_artifact(project, request, artifact_id, archive_format):
    if project.artifacts[int(artifact_id)]["expired"]:
        return Reply.error(410, "Artifact has expired")
    return Reply(302, headers={"Location": f"{project.github.storage_url}/{artifact_id}?sig=signature"})


@route("GET", REPO + "/git/matching-refs/{ref}")
def list_matching_refs(project, request, ref):
    refs = map(str.split, project.remote.git("for-each-ref").splitlines())
    matching = [
        {"ref": name, "object": {"sha": id}} for id, _, name in refs if name.startswith(f"refs/{ref}")
    ]
    return Reply(200, matching)


@route("GET", REPO + "/contents/{path}")
def get_content(project, request, path):
    if "raw" not in request.headers["Accept"]:
        return Reply.error(406, "This fake serves only raw content")
    content = project.read(request.query["ref"], path)
    return content is not None and Reply(200, content)
