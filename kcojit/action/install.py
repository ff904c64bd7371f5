"""Installing a command's packages into a private environment. This starts without any packages.

pip runs only to download wheels that the cache lacks. Unpacking them here takes a fraction of its time.
"""

import email
import importlib.util
import io
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import venv
import zipfile
from collections.abc import Sequence
from pathlib import Path

from kcojit.action.cache import WheelCache, open_cache
from kcojit.action.job import ActionJob
from kcojit.action.locks import Pin, lock_path, read_lock
from kcojit.action.log import folded_log
from kcojit.errors import KcojitError

_PIP_OPTIONS = (
    "--require-hashes",
    "--no-deps",
    "--only-binary=:all:",
    "--no-input",
    "--disable-pip-version-check",
    "--progress-bar=off",
)
# A job sets these for its own packages only. Its index, proxy and certificates apply to ours too.
_PROJECT_PIP_SETTINGS = ("PIP_CONSTRAINT", "PIP_NO_BINARY")


def install(job: ActionJob, command: str) -> str:
    """Install the packages of `command` into a new environment, and return its Python."""
    wheels = collect_wheels(job, command)
    folder = Path(tempfile.mkdtemp(prefix="venv-", dir=job.scratch))
    python = _create_venv(folder, with_pip=False)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    for wheel in wheels:
        _unpack(wheel, packages)
    return python


def collect_wheels(job: ActionJob, command: str) -> list[bytes]:
    """Return the wheels that `command` needs on this Python. Each has a hash that its lock file lists."""
    cache = open_cache(job)
    wheels, missing = _read_cache(cache, read_lock(lock_path(command)), job.scratch)
    if missing:
        for wheel in _download(missing, job.scratch):
            cache.store(wheel)
            wheels.append(wheel)
    return wheels


def _read_cache(cache: WheelCache, pins: list[Pin], scratch: Path) -> tuple[list[bytes], list[Pin]]:
    """Return the cached wheels that fit this Python, and the pins that are left for pip."""
    if not _load_packaging(cache, pins, scratch):
        return [], pins
    from packaging.markers import Marker
    from packaging.tags import parse_tag, sys_tags

    supported = set(sys_tags())

    def find_wheel(pin: Pin) -> bytes | None:
        # The lock file also has the hashes of other platforms' wheels.
        for content in cache.read(pin):
            if any(parse_tag(tag) & supported for tag in _read_tags(content)):
                return content
        return None

    wheels = []
    missing = []
    for pin in pins:
        if pin.marker and not Marker(pin.marker).evaluate():
            continue
        wheel = find_wheel(pin)
        if wheel:
            wheels.append(wheel)
        else:
            missing.append(pin)
    return wheels, missing


def _load_packaging(cache: WheelCache, pins: list[Pin], scratch: Path) -> bool:
    """Make the library `packaging` importable from its cached wheel. Return False if there is none."""
    (pin,) = (pin for pin in pins if pin.name == "packaging")
    for content in cache.read(pin):
        if _read_tags(content):
            path = Path(tempfile.mkdtemp(dir=scratch), "packaging.whl")
            path.write_bytes(content)
            sys.path.insert(0, str(path))
            return True
    return False


def _read_tags(content: bytes) -> list[str]:
    """Return a wheel's platform tags. A source archive, whose hash the lock file also lists, has none."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
    except zipfile.BadZipFile:
        return []
    for name in archive.namelist():
        if name.endswith(".dist-info/WHEEL") and name.count("/") == 1:
            return email.message_from_bytes(archive.read(name)).get_all("Tag", [])
    return []


def _download(pins: Sequence[Pin], scratch: Path) -> list[bytes]:
    environment = os.environ | {"PIP_REQUIRE_VIRTUALENV": "false"}  # Downloading changes no environment.
    for name in _PROJECT_PIP_SETTINGS:
        environment.pop(name, None)

    with folded_log("Download kcojit's dependencies"), tempfile.TemporaryDirectory(dir=scratch) as folder:
        requirements = Path(folder, "requirements.txt")
        requirements.write_text("\n".join(pin.line for pin in pins), "utf-8")
        downloads = Path(folder, "wheels")
        try:
            python = sys.executable
            if not importlib.util.find_spec("pip"):
                python = _create_venv(Path(folder, "venv"), with_pip=True)
            pip = [python, "-I", "-m", "pip", "download", *_PIP_OPTIONS]
            subprocess.run(
                [*pip, "--requirement", requirements, "--dest", downloads], env=environment, check=True
            )
        except subprocess.CalledProcessError as error:
            raise KcojitError(
                "cannot install kcojit's dependencies. See pip's log above, or set the input 'python' to "
                "another Python."
            ) from error
        return [path.read_bytes() for path in downloads.glob("*.whl")]


def _create_venv(folder: Path, *, with_pip: bool) -> str:
    venv.create(folder, symlinks=os.name != "nt", with_pip=with_pip)
    return str(folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))


def _unpack(wheel: bytes, packages: Path) -> None:
    """Install a wheel's libraries. Its scripts and manual pages are of no use here."""
    zipfile.ZipFile(io.BytesIO(wheel)).extractall(packages)
    for library in list(packages.glob("*.data/*lib")):  # A wheel may keep code in `purelib` or `platlib`.
        shutil.copytree(library, packages, dirs_exist_ok=True)
        shutil.rmtree(library)
