"""The Action's step before it saves the cache: download the wheels that only other commands need.

An entry of GitHub's cache cannot be extended later. And `diagnose` may not save one, so it depends on this.
"""

from kcojit.action.cache import CACHED_LOCK
from kcojit.action.install import collect_wheels
from kcojit.action.job import ActionJob
from kcojit.action.log import log
from kcojit.errors import KcojitError


def run(job: ActionJob) -> int:
    try:
        collect_wheels(job, CACHED_LOCK)
    except KcojitError as error:
        log(f"the cache is not saved: {error}")
    else:
        job.set_outputs({"is-full": "true"})
    return 0
