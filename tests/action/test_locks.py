import re
import runpy
import subprocess
import sys
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from kcojit.action import locks
from kcojit.action.cache import CACHED_LOCK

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
import kcojit.action.event_schema, requests  # These are imported when they are needed.
"""

    assert "pandas" in blocked
    assert ("sklearn" in blocked) == (command != "train")
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("module", ["trace", "coverage_input", "prepare", "fill_cache"])
def test_a_step_without_packages_imports_only_the_standard_library(module):
    script = f"import kcojit.action.main, kcojit.action.{module}"

    # -S hides every installed package.
    subprocess.run([sys.executable, "-E", "-S", "-c", script], cwd=LOCKS.parent, check=True)


@pytest.mark.parametrize("command", ["score", "diagnose", "explain", "train"])
def test_the_action_reads_each_pin_with_its_marker_and_hashes(command):
    pins = locks.read_lock(locks.lock_path(command))

    for pin, (requirement, block) in zip(pins, read_lock(command), strict=True):
        assert pin.name == requirement.name
        assert (Marker(pin.marker) if pin.marker else None) == requirement.marker
        assert len(pin.hashes) == block.count("--hash")


@pytest.mark.parametrize("command", ["score", "explain"])
def test_the_cached_lock_file_covers_the_other_commands(command):
    cached = locks.read_lock(locks.lock_path(CACHED_LOCK))

    assert set(locks.read_lock(locks.lock_path(command))) <= set(cached)
