"""Joining lefthook, which evicts any other hook whenever its settings change."""

from contextlib import suppress
from pathlib import Path

from kcojit.push.blocks import add_block, remove_block, with_block, without_block
from kcojit.push.files import content_of, text_of
from kcojit.push.launcher import HOOK_LINE

# Release 0.1.0 listed this script instead of a command. Lefthook fails a push whose script it cannot find.
_OLD_SCRIPT = Path(".lefthook-local/pre-push/kcojit")
_COMMAND_MARK = "kcojit/sourced.sh"


def wrote(hook: Path) -> bool:
    return "call_lefthook" in text_of(hook)


def wants_pre_push(root: Path) -> bool:
    """Whether `lefthook install` would take the hook, if it has not yet."""
    return any("pre-push" in text_of(path) for path in _settings(root, "lefthook"))


def runs_us(root: Path) -> bool:
    return _COMMAND_MARK in text_of(
        root / _OLD_SCRIPT if _lists_old_script(root) else personal_settings(root)
    )


def personal_settings(root: Path) -> Path:
    return next(iter(_settings(root, "lefthook-local")), root / "lefthook-local.yml")


def command(root: Path) -> str:
    """Our entry. Unless it is given a file, lefthook skips it whenever the current branch has no changes."""
    any_file = personal_settings(root).relative_to(root)
    return f"kcojit: {{use_stdin: true, files: echo {any_file}, run: ': {{files}}; {HOOK_LINE}'}}"


def join(root: Path) -> list[Path]:
    """Add the command, unless that takes a merge with the user's own entries. Returns the personal files."""
    import yaml  # A push through pre-commit loads this module, but joins nothing.

    path, entry = personal_settings(root), f"pre-push:\n  commands:\n    {command(root)}"
    content = without_block(content_of(path))
    with suppress(yaml.YAMLError):
        before, after = yaml.safe_load(content) or {}, yaml.safe_load(with_block(content, entry))
        is_yaml_mapping = path.suffix in (".yml", ".yaml") and isinstance(before, dict)
        if is_yaml_mapping and "pre-push" not in before and after == before | yaml.safe_load(entry):
            add_block(path, entry)
    drop_old_script(root)
    return [file for file in (path, root / _OLD_SCRIPT) if file.exists()]


def drop_old_script(root: Path) -> None:
    if not _lists_old_script(root):
        remove_block(root / _OLD_SCRIPT)
        for emptied in _OLD_SCRIPT.parents[:-1]:
            with suppress(OSError):
                (root / emptied).rmdir()


def _lists_old_script(root: Path) -> bool:
    listing = text_of(personal_settings(root))
    return "kcojit" in listing and _COMMAND_MARK not in listing


def _settings(root: Path, stem: str) -> list[Path]:
    patterns = (f"{stem}.*", f".{stem}.*", f".config/{stem}.*")
    found = (path for pattern in patterns for path in sorted(root.glob(pattern)))
    return [path for path in found if path.suffix in (".yml", ".yaml", ".toml", ".json", ".jsonc")]
