"""An editable installation finds every file, so no other test notices one that the wheel would lack."""

import configparser
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCE_FOLDERS = {"kcojit.hooks": "hooks", "kcojit_server": "server/kcojit_server"}
ONLY_FOR_DEVELOPMENT = {"eslint.config.cjs"}


def test_setup_cfg_lists_every_source_file():
    config = configparser.ConfigParser()
    config.read(ROOT / "setup.cfg")
    packaged = set()
    for package in config["options"]["packages"].split():
        folder = ROOT / SOURCE_FOLDERS.get(package, package.replace(".", "/"))
        assert folder.is_dir()
        for pattern in ["*.py", *config["options.package_data"].get(package, "").split()]:
            packaged.update(folder.glob(pattern))

    missing = []
    for folder in ("kcojit", *SOURCE_FOLDERS.values()):
        for path in (ROOT / folder).rglob("*"):
            if is_source(path.relative_to(ROOT)) and path.is_file() and path not in packaged:
                missing.append(path)
    assert missing == []


def is_source(path):
    is_generated = any(part.startswith((".", "__pycache__")) for part in path.parts)
    return not is_generated and path.name not in ONLY_FOR_DEVELOPMENT
