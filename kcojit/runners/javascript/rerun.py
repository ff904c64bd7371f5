"""Starting a runner again, without its wrapper, its coverage or its reports."""

import json
import os
import re
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kcojit.runners.javascript.journals import NodeProcess
from kcojit.runners.protocol import Invocation, SeenTest, Selection

# The second run loads only this share of the test files, if that leaves it enough passing tests.
MAX_SHARE_OF_FILES = 0.125
MIN_PASSING_TESTS = 20

# Tells `record` that the command has no coverage of its own, so that lines can be counted.
# Its value is more settings for the preload.
DIRECT_VARIABLE = "KCOJIT_NODE_DIRECT"

_COVERAGE_VARIABLE = re.compile(
    r"NODE_V8_COVERAGE|NYC_\w+|NODE_PRELOAD_\w+|BABEL_DISABLE_CACHE|NODE_TEST_\w+"
)
_NYC_PRELOAD = re.compile(r'(--require|-r)[ =]("[^"]*node-preload[^"]*"|\S*node-preload\S*)')
_COMPILER = re.compile(
    r"/node_modules/(typescript/(bin|lib)/tsc|@typescript/native-preview/|@babel/cli/|@swc/cli/"
    r"|(esbuild|microbundle|rolldown|rollup|tsdown|tshy|tsup|unbuild|vite|webpack(-cli)?|zshy)/(bin|dist)/)"
)


@dataclass(frozen=True)
class _Options:
    """How to change a runner's arguments. Each pattern matches whole names of options."""

    switches: str  # Options to drop that take no value, except after `=`.
    valued: str  # Options to drop along with the next word.
    lists: str  # Options to drop along with every word up to the next option.
    added: tuple[str, ...]


_OPTIONS = {
    "vitest": _Options(
        switches=r"--(no-)?(coverage(\.enabled)?|cache|typecheck(\.\w+)?|ui|watch|run|open)|-w",
        valued=r"--(reporters?|outputFile(\.\S+)?|bail|shard|changed|coverage\.\S+|api(\.\w+)?|update)|-u",
        lists="",
        added=(
            "--run",
            "--coverage.enabled=false",
            "--typecheck.enabled=false",
            "--reporter=dot",
            "--no-cache",
            "--bail=0",
        ),
    ),
    "jest": _Options(
        switches=r"--(no-)?(coverage|collect-?[cC]overage|json|ci|update-?[sS]napshot|watch(-?[aA]ll)?|notify"
        r"|only-?([cC]hanged|[fF]ailures)|last-?[cC]ommit|run-?[iI]n-?[bB]and|force-?[eE]xit)|-[uoif]",
        valued=r"--(output-?[fF]ile|bail|shard|changed-?[sS]ince|max-?[wW]orkers|test-?[rR]esults-?[pP]rocessor)"
        r"|-[bw]",
        lists=r"--reporters",
        added=(
            "--coverage=false",
            "--ci",
            "--bail=0",
            "--watchAll=false",
            "--runInBand",
            "--forceExit",
            "--testResultsProcessor=",
            "--reporters=default",
        ),
    ),
    "mocha": _Options(
        switches=r"--(no-)?(parallel|bail|watch|exit|fail-zero)|-[pbw]",
        valued=r"--(reporter(-options?)?|jobs)|-[ROj]",
        lists="",
        added=("--reporter=dot", "--no-parallel", "--no-bail", "--exit"),
    ),
    "node-test": _Options(
        switches=r"--(test|experimental-test-coverage|test-update-snapshots|watch)",
        valued=r"--test-(reporter(-destination)?|coverage-\w+|shard|rerun-failures)",
        lists="",
        added=(),
    ),
}
_VITEST_COMMANDS = ("run", "watch", "dev", "related")
_VITEST_SWITCH = re.compile(r"--(no-.*|globals|dom|silent|isolate|allowOnly|passWithNoTests|logHeapUsage)")


@dataclass(frozen=True)
class NodeInvocation(Invocation):
    script_index: int = 0  # In `command`: where Node's own options end.
    node_version: int = 0
    hung: Sequence[str] = ()  # The keys of the tests that did not finish.
    builds: Sequence[tuple[Path, Sequence[str]]] = ()  # The compilers that the wrapper ran first, and where.


def invocation_of(
    runner: str,
    main: NodeProcess,
    processes: Sequence[NodeProcess],
    tests: Mapping[str, SeenTest],
    hung: Sequence[str],
    option: str,
) -> NodeInvocation:
    if runner == "node-test":
        options, arguments = node_test_options(main), []
    else:
        options, arguments = main.node_options, main.arguments
    builds = []
    for process in processes[: processes.index(main)]:
        if _is_build(process) and not (process.parent and _is_build(process.parent)):
            builds.append((process.folder, [process.node, *process.node_options, *process.arguments]))
    return NodeInvocation(
        runner,
        [main.node, *options, *arguments],
        main.folder,
        own_environment(main.environment, option),
        tests,
        script_index=1 + len(options),
        node_version=main.node_version,
        hung=hung,
        builds=builds,
    )


def node_test_options(process: NodeProcess) -> list[str]:
    return _without_dropped(process.node_options, _OPTIONS["node-test"])


def _is_build(process: NodeProcess) -> bool:
    if process.is_thread or not _COMPILER.search(process.script):
        return False
    return {"--noEmit", "--watch", "-w"}.isdisjoint(process.arguments) and not _is_server(process)


def _is_server(process: NodeProcess) -> bool:
    return "/vite/" in process.script and "build" not in process.arguments


def own_environment(environment: Mapping[str, str], option: str) -> dict[str, str]:
    """Return the environment without what kcojit, c8 and nyc added."""
    kept = {name: value for name, value in environment.items() if not _COVERAGE_VARIABLE.fullmatch(name)}
    options = _NYC_PRELOAD.sub("", kept.pop("NODE_OPTIONS", "").replace(option, "")).strip()
    if options:
        kept["NODE_OPTIONS"] = options
    return kept


def direct_invocation(invocation: Invocation, selection: Selection, root: Path, copy: Path) -> Invocation:
    """Return a command for the files of the selected tests. The preload selects the tests within them."""
    assert isinstance(invocation, NodeInvocation)
    moved = invocation.moved(root, copy)
    # Node itself may be installed in the checkout.
    command = [invocation.command[0], *moved.command[1:]]
    paths = _files_of(selection, invocation)
    if copy == root and selection.mode == "only" and invocation.runner != "mocha":
        paths = _fewer_files(selection, invocation)
    files = [copy / path for path in paths]
    if invocation.runner == "node-test":
        command += ["--test", *(_node_test_argument(file, invocation.node_version) for file in files)]
    elif _takes_options(invocation):
        end = invocation.script_index + 1
        command[end:] = _runner_arguments(invocation.runner, command[end:], files, selection)

    settings: dict[str, object] = {"runner": invocation.runner, "files": paths}
    if copy == root:
        settings["hung"] = invocation.hung
    else:
        settings["hasStaleBuild"] = not invocation.builds
        command = _after_builds(command, invocation, root, copy)
    environment = {
        **moved.environment,
        DIRECT_VARIABLE: json.dumps(settings),
    }
    return replace(moved, command=command, environment=environment)


def _takes_options(invocation: NodeInvocation) -> bool:
    """A program that embeds Mocha, such as Hardhat, has other options. Those that wrap Jest pass them on."""
    if invocation.runner == "mocha":
        return any("mocha" in Path(word).name for word in invocation.command[invocation.script_index :][:1])
    return invocation.runner != "tsc"


def _files_of(selection: Selection, invocation: Invocation) -> list[str]:
    ids = [*selection.ids, *invocation.tests] if selection.mode == "first" else selection.ids
    return list(dict.fromkeys(_file_of(id, invocation) for id in ids))


def _file_of(id: str, invocation: Invocation) -> str:
    file, separator, _ = id.partition("::")
    if id not in invocation.tests:
        return file
    exact_name = invocation.tests[id].exact_name
    return str(json.loads(exact_name)[0]) if separator else exact_name


def _fewer_files(selection: Selection, invocation: Invocation) -> list[str]:
    """Thin out a sample of passing tests. Loading a file costs far more than running one of its tests."""
    kept = set()
    passing: Counter[str] = Counter()
    for id in selection.ids:
        if id in invocation.tests and not invocation.tests[id].has_failed:
            passing[_file_of(id, invocation)] += 1
        else:
            kept.add(_file_of(id, invocation))
    all_files = {_file_of(id, invocation) for id in invocation.tests}
    for file, _ in passing.most_common():
        has_enough = sum(passing[each] for each in kept) >= MIN_PASSING_TESTS
        if has_enough and len(kept) >= MAX_SHARE_OF_FILES * len(all_files):
            break
        kept.add(file)
    return sorted(kept)


def _node_test_argument(file: Path, node_version: int) -> str:
    """From version 21, Node reads these arguments as glob patterns."""
    return re.sub(r"[\[*?{(]", r"[\g<0>]", str(file)) if node_version >= 21 else str(file)


def _runner_arguments(
    runner: str, words: Sequence[str], files: Sequence[Path], selection: Selection
) -> list[str]:
    options = _OPTIONS[runner]
    after_dashes = list(words[words.index("--") :]) if "--" in words else []
    kept = _without_dropped(words[: len(words) - len(after_dashes)], options)
    if runner == "vitest" and selection.mode != "first":
        kept = [*map(str, files), *_without_filters(kept)]
    return [*kept, *options.added, *after_dashes]


def _without_dropped(words: Sequence[str], options: _Options) -> list[str]:
    kept = []
    values_to_drop = 0
    for word in words:
        name, equals, _ = word.partition("=")
        if values_to_drop and not word.startswith("-"):
            values_to_drop -= 1
            continue
        values_to_drop = 0
        if re.fullmatch(options.valued, name):
            values_to_drop = 0 if equals else 1
        elif options.lists and re.fullmatch(options.lists, name):
            values_to_drop = len(words)
        elif not re.fullmatch(options.switches, name):
            kept.append(word)
    return kept


def _without_filters(words: Sequence[str]) -> list[str]:
    """Drop Vitest's subcommand and file filters. A filter that is taken for a value only costs time."""
    kept = []
    takes_value = False
    for word in words:
        if word.startswith("-") or (takes_value and word not in _VITEST_COMMANDS):
            kept.append(word)
        takes_value = word.startswith("-") and "=" not in word and not _VITEST_SWITCH.fullmatch(word)
    return kept


def _after_builds(command: list[str], invocation: NodeInvocation, root: Path, copy: Path) -> list[str]:
    """Compile the copy first if the wrapper did, or the tests would run the original's built files."""
    if not invocation.builds or os.name == "nt":
        return command
    steps = []
    for folder, words in invocation.builds:
        build = replace(invocation, command=words, folder=folder).moved(root, copy)
        steps.append(f"(cd {shlex.quote(str(build.folder))} && {shlex.join([words[0], *build.command[1:]])})")
    return ["sh", "-c", " && ".join([*steps, 'exec "$@"']), "sh", *command]
