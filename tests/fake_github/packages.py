"""A copy of the Action whose lock files name small local wheels, so that no test needs an index."""

import hashlib
import shutil
import sysconfig
import zipfile
from pathlib import Path

import packaging

from kcojit.action.cache import cache_key

from fake_github.state import zipped

ROOT = Path(__file__).parents[2]


class LocalAction:
    """The Action in `folder`. Its wheel `installed` makes the tests' own packages importable."""

    def __init__(self, folder):
        self.folder = folder
        self.index = folder / "index"
        self.index.mkdir(parents=True)
        (folder / "locks").mkdir()
        (folder / "kcojit").symlink_to(ROOT / "kcojit")
        shutil.copy(ROOT / "action.yml", folder)
        shutil.copytree(ROOT / "enterprise", folder / "enterprise")

        sources = Path(packaging.__file__).parent.rglob("*.py")
        library = {str(path.relative_to(packaging.__path__[0])): path.read_bytes() for path in sources}
        self.add_wheel("packaging", {f"packaging/{name}": content for name, content in library.items()})
        site = f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})"
        self.add_wheel("installed", {"installed.pth": site})
        for command in ("score", "train", "explain", "diagnose"):
            self.lock(command, "packaging")
            self.lock(command, "installed")

    @property
    def key(self):
        return cache_key(self.folder / "locks/diagnose.txt")

    def add_wheel(self, name, files, tag="py3-none-any"):
        metadata = {
            f"{name}-1.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n",
            f"{name}-1.dist-info/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
            f"{name}-1.dist-info/RECORD": "",
        }
        path = self.index / f"{name}-1-{tag}.whl"
        path.write_bytes(zipped(files | metadata, zipfile.ZIP_STORED))
        return path

    def lock(self, command, name, marker=""):
        """Add the index's files of `name` to a lock file."""
        lines = [f"{name}==1 {marker}"]
        for path in sorted(self.index.glob(f"{name}-*")):
            lines.append(f"    --hash=sha256:{Path(cached_name(path)).stem}")
        with (self.folder / f"locks/{command}.txt").open("a") as file:
            file.write(" \\\n".join(lines) + "\n    # via the tests\n")

    def fill(self, tool_cache):
        """Put the whole index into a runner's tool cache, and return the folder."""
        folder = tool_cache / "kcojit" / self.key
        folder.mkdir(parents=True, exist_ok=True)
        for path in self.index.iterdir():
            shutil.copy(path, folder / cached_name(path))
        return folder


def cached_name(path):
    return f"{hashlib.sha256(path.read_bytes()).hexdigest()}.whl"
