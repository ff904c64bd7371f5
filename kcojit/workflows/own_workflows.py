"""The workflows that kcojit brings, written from the templates in this package."""

import re
from collections.abc import Sequence
from importlib.resources import files

from kcojit.workflows.document import QuotedText, dump
from kcojit.workflows.workflow import FOLDER, as_pattern

# The template for each command of the Action. `diagnose` is last, because it lists the others.
TEMPLATES = {"score": "risk", "train": "train", "diagnose": "diagnose"}


def default_path(command: str) -> str:
    return f"{FOLDER}/kcojit-{TEMPLATES[command]}.yml"


def default_name(command: str) -> str:
    return f"kcojit {TEMPLATES[command]}"


def render(command: str, *, name: str, action: str, followed: Sequence[str], risk_name: str) -> str:
    """Return a workflow. `followed` holds the names of the workflows after which `diagnose` runs."""
    patterns = [QuotedText(as_pattern(followed_name)) for followed_name in dict.fromkeys(followed)]
    values = {
        "name": name,
        "action": action,
        "followed": "\n      ".join(dump(patterns)),
        "risk name": " ".join(risk_name.replace("'", "''").split()),
    }
    template = files("kcojit.workflows").joinpath("templates", f"{TEMPLATES[command]}.yml")
    return re.sub(r"<<([a-z ]+)>>", lambda field: values[field[1]], template.read_text(encoding="utf-8"))
