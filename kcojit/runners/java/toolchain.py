"""Compiling the agent with the project's JDK, and getting ASM through the project's build tool."""

import hashlib
import os
import re
import shutil
import subprocess
import tempfile
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, pairwise
from pathlib import Path
from string import Template

from kcojit.runners.protocol import Launch
from kcojit.runners.scripts import command_text

ASM_VERSION = "9.11.1"
ASM_SHA256 = "ae4e6e10d59d0a1500317764b21881ad883f8550e33c66e6142f7032c6fb566c"
MAX_STEP_SECONDS = 180

_SOURCES = Path(__file__).parent
_AGENT_FILES = ("agent.jar", "instrument.jar", "asm.jar", "init.gradle")
_ASM_JAR = f"asm-{ASM_VERSION}.jar"
_ASM_IN_REPOSITORY = f"org/ow2/asm/asm/{ASM_VERSION}/{_ASM_JAR}"
_LOCAL_REPOSITORY = re.compile(r"-Dmaven\.repo\.local=(\S+)")
_MAVEN_SETTINGS_OPTIONS = ("-s", "--settings", "-gs", "--global-settings")
_MANIFEST = """\
Manifest-Version: 1.0
Premain-Class: kcojit.agent.Agent
Boot-Class-Path: agent.jar
Can-Retransform-Classes: true
"""
# Maven downloads an extension without the help of any plugin.
_POM = f"""\
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>kcojit</groupId><artifactId>asm</artifactId><version>1</version><packaging>pom</packaging>
  <build><extensions><extension>
    <groupId>org.ow2.asm</groupId><artifactId>asm</artifactId><version>{ASM_VERSION}</version>
  </extension></extensions></build>
</project>
"""
_GRADLE_BUILD = f"""\
repositories {{ mavenCentral() }}
configurations {{ asm }}
dependencies {{ asm 'org.ow2.asm:asm:{ASM_VERSION}' }}
tasks.register('download', Copy) {{ from configurations.asm; into 'downloaded' }}
"""


class ToolchainError(Exception):
    """The agent cannot be built. The message says why, and what to do."""


def agent_folder(launch: Launch, tool: str, scratch: Path) -> Path:
    """Return the folder with the agent's files. It is built only once."""
    sources = sorted(_SOURCES.glob("*/*.java"))
    digest = hashlib.sha256((ASM_SHA256 + _MANIFEST).encode())
    for source in (*sources, _SOURCES / "init.gradle"):
        digest.update(source.read_bytes())
    name = digest.hexdigest()[:16]
    cache = _cache_folder(launch.environment)
    if cache and all((cache / name / file).exists() for file in _AGENT_FILES):
        return cache / name

    built = scratch / "agent"
    built.mkdir()
    javac = _javac(launch.environment)
    shutil.copyfile(_find_asm(launch, tool, scratch, cache), built / "asm.jar")
    shutil.copyfile(_SOURCES / "init.gradle", built / "init.gradle")
    _compile(javac, sources, built, scratch / "classes", launch.environment)
    if cache:
        with suppress(OSError), tempfile.TemporaryDirectory(dir=cache) as staging:
            shutil.copytree(built, Path(staging, name)).rename(cache / name)
            return cache / name
    return built


def _cache_folder(environment: Mapping[str, str]) -> Path | None:
    try:
        home = environment.get("XDG_CACHE_HOME") or Path.home() / ".cache"
        folder = Path(home, "kcojit", "java").absolute()
        folder.mkdir(parents=True, exist_ok=True)
    except (OSError, RuntimeError):  # Many containers have no home folder.
        return None
    return folder


def _javac(environment: Mapping[str, str]) -> str:
    folders = [environment.get("PATH", os.defpath)]
    if home := environment.get("JAVA_HOME"):
        folders.insert(0, str(Path(home, "bin")))
    javac = shutil.which("javac", path=os.pathsep.join(folders))
    if javac is None:
        raise ToolchainError("javac was not found. Set JAVA_HOME to a JDK.")
    return javac


def _compile(
    javac: str, sources: Sequence[Path], built: Path, classes: Path, environment: Mapping[str, str]
) -> None:
    classes.mkdir()
    # The tests may run on an older JDK than this one.
    options = ["-source", "8", "-target", "8", "-proc:none"]
    options += ["-cp", str(built / "asm.jar"), "-d", str(classes)]
    if not _succeeds([javac, *options, *map(str, sources)], classes, environment):
        raise ToolchainError(
            f"{javac} cannot compile the recorder. Use JDK 8 or later, or see 'kcojit import --help'."
        )
    for package in ("agent", "instrument"):
        with zipfile.ZipFile(built / f"{package}.jar", "w") as jar:
            if package == "agent":
                jar.writestr("META-INF/MANIFEST.MF", _MANIFEST)
            for file in sorted((classes / "kcojit" / package).iterdir()):
                jar.write(file, file.relative_to(classes))


def _find_asm(launch: Launch, tool: str, scratch: Path, cache: Path | None) -> Path:
    for path in _local_copies(launch, cache):
        if _is_asm(path):
            return path

    project = scratch / "download"
    project.mkdir()
    program = _program(launch, tool)
    if tool == "mvn":
        (project / "pom.xml").write_text(_POM)
        arguments = ["-B", "-f", str(project / "pom.xml"), f"-Dmaven.repo.local={project}", "validate"]
        arguments += _settings_options(launch)
        path = project / _ASM_IN_REPOSITORY
    else:
        (project / "settings.gradle").write_text("")
        (project / "build.gradle").write_text(_GRADLE_BUILD)
        arguments = ["--no-daemon", "--project-dir", str(project), "download"]
        path = project / "downloaded" / _ASM_JAR
    _succeeds([program, *arguments], launch.working_dir.here, launch.environment)

    name = f"org.ow2.asm:asm:{ASM_VERSION}"
    if not path.exists():
        raise ToolchainError(f"{tool} could not download {name}. Put it into your local Maven repository.")
    if not _is_asm(path):
        raise ToolchainError(f"the downloaded {name} has the wrong checksum. Check your Maven mirror.")
    return path


def _local_copies(launch: Launch, cache: Path | None) -> Iterator[Path]:
    if cache:
        yield from cache.glob("*/asm.jar")
    for folder in _LOCAL_REPOSITORY.findall(" ".join(_maven_words(launch))):
        yield launch.working_dir.here / folder / _ASM_IN_REPOSITORY
    with suppress(RuntimeError):
        yield Path.home() / ".m2" / "repository" / _ASM_IN_REPOSITORY


def _is_asm(path: Path) -> bool:
    try:
        return hashlib.sha256(path.read_bytes()).hexdigest() == ASM_SHA256
    except OSError:
        return False


def _program(launch: Launch, tool: str) -> str:
    """Prefer the program that the command names, then the project's wrapper."""
    if Path(launch.command[0]).stem in (tool, f"{tool}w"):
        return launch.command[0]
    for folder in (launch.working_dir.here, launch.working_dir.root):
        if wrapper := shutil.which(f"{tool}w", path=folder):
            return wrapper
    return shutil.which(tool, path=launch.environment.get("PATH")) or tool


def _settings_options(launch: Launch) -> list[str]:
    """Return the options that name Maven's settings, which may hold the team's mirror."""
    options: dict[str, str] = {}
    for word, following in pairwise([*_maven_words(launch), ""]):
        name, _, value = word.partition("=")
        path = value or following
        # In a script, another program's `-s` may name a file too.
        if (
            name in _MAVEN_SETTINGS_OPTIONS
            and path.endswith(".xml")
            and (launch.working_dir.here / path).exists()
        ):
            options.setdefault(name, path)
    return list(chain.from_iterable(options.items()))


def _maven_words(launch: Launch) -> list[str]:
    """Return the words of every place that may give Maven an option, with variables filled in."""
    texts = [command_text(launch.command, launch.working_dir.here)]
    texts += [launch.environment.get(name, "") for name in ("MAVEN_OPTS", "MAVEN_ARGS")]
    with suppress(OSError, ValueError):
        texts.append((launch.working_dir.here / ".mvn" / "maven.config").read_text())
    text = Template("\n".join(texts)).safe_substitute(launch.environment)
    return [*launch.command, *re.sub("[\"']", "", text).split()]


def _succeeds(command: Sequence[str], folder: Path, environment: Mapping[str, str]) -> bool:
    quiet = subprocess.DEVNULL
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env=environment,
            stdin=quiet,
            stdout=quiet,
            stderr=quiet,
            timeout=MAX_STEP_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return False
    return done.returncode == 0
