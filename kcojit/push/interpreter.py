"""How the hook starts Python, and whether a given one will do."""

import subprocess

ISOLATION = ("-E", "-P")  # As in the launcher.

_CHECK_SECONDS = 60


def fault_of(python: str) -> str | None:
    """Why a launcher could not score with `python`, if it could not."""
    command = [python, *ISOLATION, "-c", "import kcojit.cli.pre_push, kcojit.cli.push_verdict, yaml"]
    try:
        done = subprocess.run(command, capture_output=True, errors="replace", timeout=_CHECK_SECONDS)
    except OSError as error:
        return f"{python} cannot be run ({error.strerror})"
    except subprocess.TimeoutExpired:
        return f"{python} hangs when it loads kcojit"
    last_words = done.stderr.strip().rpartition("\n")[2] or f"code {done.returncode}"
    return f"{python} cannot load kcojit ({last_words})" if done.returncode else None
