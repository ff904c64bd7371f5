import hashlib
import re
import runpy
import subprocess
import sys
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from kcojit.action.main import install
from kcojit.errors import KcojitError

LOCKS = Path(__file__).parents[2] / "locks"
requirements = runpy.run_path(str(LOCKS / "update.py"))["requirements"]


def read_lock(lock):
    """Each pinned requirement, with the lines under it."""
    _header, *blocks = re.split(r"\n(?=[^#\s])", (LOCKS / f"{lock}.txt").read_text())
    return [(Requirement(block.partition(" \\\n")[0]), block) for block in blocks]


def names(requirements):
    return {canonicalize_name(requirement.name) for requirement in requirements}


@pytest.mark.parametrize("lock", ["score", "diagnose", "explain", "train", "server"])
def test_a_lock_file_matches_setup_cfg(lock):
    """If this fails, run `make lock`."""
    wanted = [Requirement(line) for line in requirements(lock)]
    pins = read_lock(lock)

    for requirement in wanted:
        versions = [
            next(iter(pin.specifier)).version for pin, _ in pins if names([pin]) == names([requirement])
        ]
        assert versions, requirement
        assert all(version in requirement.specifier for version in versions), requirement
    for pin, block in pins:
        assert names([pin]) <= names(wanted) or "# via" in block, pin
        assert re.fullmatch(r"==[\w.]+", str(pin.specifier))
        assert "--hash=sha256:" in block
        assert "://" not in block


@pytest.mark.parametrize("command", ["score", "diagnose", "explain", "train"])
def test_a_command_imports_no_dependency_that_its_lock_file_lacks(command):
    left_out = names(map(Requirement, requirements("server"))) - names(pin for pin, _ in read_lock(command))
    blocked = []
    for module, distributions in packages_distributions().items():
        if left_out & set(map(canonicalize_name, distributions)):
            blocked.append(module)
    script = f"""
import sys
sys.modules.update(dict.fromkeys({blocked}))
import kcojit.action.main, kcojit.action.{command}
import kcojit.action.event, kcojit.github.comments  # The job imports these when it needs them.
"""

    assert "pandas" in blocked
    assert ("sklearn" in blocked) == (command != "train")
    subprocess.run([sys.executable, "-c", script], check=True)


def test_trace_imports_only_the_standard_library():
    script = "import kcojit.action.main, kcojit.action.trace"

    # -S hides every installed package.
    subprocess.run([sys.executable, "-E", "-S", "-c", script], cwd=LOCKS.parent, check=True)


def test_only_a_wheel_with_the_locked_hash_is_installed(tmp_path, monkeypatch):
    wheel = tmp_path / "sample-1-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("sample.py", "")
        archive.writestr("sample-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: sample\nVersion: 1\n")
        archive.writestr("sample-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr("sample-1.dist-info/RECORD", "")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    monkeypatch.setenv("PIP_CONSTRAINT", "the-projects-own.txt")
    lock = tmp_path / "lock.txt"

    for line in ("sample==1", f"sample==1 --hash=sha256:{'0' * 64}"):
        lock.write_text(line)
        with pytest.raises(KcojitError, match="cannot install"):
            install(tmp_path / "venv", lock)

    lock.write_text(f"sample==1 --hash=sha256:{hashlib.sha256(wheel.read_bytes()).hexdigest()}")
    subprocess.run([install(tmp_path / "venv", lock), "-c", "import sample"], check=True)
