"""Joining lefthook, which evicts any other hook whenever its settings change.

kcojit joins as a command: lefthook fails a push when it cannot find a script.
"""

from contextlib import suppress
from pathlib import Path

from kcojit.push.blocks import add_block, with_block, without_block
from kcojit.push.files import content_of, text_of
from kcojit.push.launcher import HOOK_LINE
from kcojit.push.managers import manager_of

_COMMAND_MARK = "kcojit/sourced.sh"


def wrote(hook: Path) -> bool:
    return manager_of(hook) == "lefthook"


def wants_pre_push(root: Path) -> bool:
    """Whether `lefthook install` would take the hook, if it has not yet."""
    return any("pre-push" in text_of(path) for path in _settings(root, "lefthook"))


def runs_us(root: Path) -> bool:
    return _COMMAND_MARK in text_of(personal_settings(root))


def personal_settings(root: Path) -> Path:
    return next(iter(_settings(root, "lefthook-local")), root / "lefthook-local.yml")


def command(root: Path) -> str:
    """Our entry. Unless it is given a file, lefthook skips it whenever the current branch has no changes."""
    any_file = personal_settings(root).relative_to(root)
    return f"kcojit: {{use_stdin: true, files: echo {any_file}, run: ': {{files}}; {HOOK_LINE}'}}"


def join(root: Path) -> None:
    """Add the command, unless that takes a merge with the user's own entries."""
    import yaml  # A push through pre-commit loads this module, but joins nothing.

    path, entry = personal_settings(root), f"pre-push:\n  commands:\n    {command(root)}"
    content = without_block(content_of(path))
    with suppress(yaml.YAMLError):
        before, after = yaml.safe_load(content) or {}, yaml.safe_load(with_block(content, entry))
        is_yaml_mapping = path.suffix in (".yml", ".yaml") and isinstance(before, dict)
        if is_yaml_mapping and "pre-push" not in before and after == before | yaml.safe_load(entry):
            add_block(path, entry)


def _settings(root: Path, stem: str) -> list[Path]:
    patterns = (f"{stem}.*", f".{stem}.*", f".config/{stem}.*")
    found = (path for pattern in patterns for path in sorted(root.glob(pattern)))
    return [path for path in found if path.suffix in (".yml", ".yaml", ".toml", ".json", ".jsonc")]
