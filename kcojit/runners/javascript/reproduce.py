"""The command that runs some JavaScript tests again.

A runner often needs options, such as a TypeScript loader. A trace may come from anyone, so it cannot hold
them. Its `runner` names one of a few ways to start the runner, such as `mocha npm run test`.
"""

import re
from collections.abc import Sequence

from kcojit.runners.javascript.journals import NodeProcess
from kcojit.runners.javascript.names import escape_pattern
from kcojit.runners.protocol import relative_argument
from kcojit.traces.ids import TestId

NAMES: tuple[str, ...] = ("vitest", "jest", "mocha", "node-test", "tsc")

# A trace cannot name just any script, since one may publish or deploy.
_TEST_SCRIPT_NAME = r"(tests?|unit|spec|jest|vitest|mocha|coverage)([:-][\w:-]{1,40})?"
_SCRIPT = re.compile(rf"(npm|pnpm|yarn) run (build|{_TEST_SCRIPT_NAME})")
_LOADERS = (
    "--import tsx",
    "--require tsx",
    "--require tsx/cjs",
    "--require ts-node/register",
    "--require @babel/register",
    "--loader ts-node/esm",
    "--experimental-strip-types",
    "--experimental-transform-types",
)
_WHOLE = "whole "  # Before a script that takes no filter.
_UNKNOWN = "with other options"
_DIRECT_WAYS = ("", "yarn", *_LOADERS)

# Without these options, tests are not found, do not load, or behave otherwise.
_NEEDED_OPTION = re.compile(
    r"--(config|require|import|(experimental-)?loader|file|ui"
    r"|experimental-(vm-modules|(strip|transform)-types|test-module-mocks|specifier-resolution|sqlite)"
    r"|node-option|conditions|env|environment|root|rootDir|roots|dir|globals|dom|preset|projects|mode|package"
    r"|setupFiles\w*|test(Environment|Match|Regex)|transform|moduleNameMapper|expose-gc|env-file)|-[crnC]"
)
_OWN_SCRIPT = re.compile(r"/(vitest/vitest\.mjs|jest(-cli)?/bin/jest\.js|mocha/bin/_?mocha(\.js)?)$")
_TEST_FILE = re.compile(r".*\.[cm]?[jt]sx?")


def name_for(runner: str, main: NodeProcess) -> str:
    """Return the name in a trace's header, which says how to start this runner again."""
    needed = _needed_options(runner, main)
    manager = main.environment.get("npm_config_user_agent", "npm").partition("/")[0]
    is_own_script = runner == "node-test" or _OWN_SCRIPT.search(main.script)
    if is_own_script and not needed:
        # Yarn's Plug'n'Play has no node_modules, so npx would not find the runner.
        is_hidden = runner != "node-test" and ".pnp." in main.environment.get("NODE_OPTIONS", "")
        return f"{runner} yarn" if is_hidden else runner
    if is_own_script and needed in _LOADERS and runner in ("mocha", "node-test"):
        return f"{runner} {needed}"

    script = main.environment.get("npm_lifecycle_event", "").removeprefix("pre")
    way = f"{manager} run {script}"
    if not _SCRIPT.fullmatch(way):
        return f"{runner} {_UNKNOWN}"
    # Arguments go to a script's last command.
    last_command = re.split(r"[&|;]", main.environment.get("npm_lifecycle_script", ""))[-1]
    if runner not in ("node-test", "tsc") and re.search(rf"{runner}|-scripts test", last_command):
        return f"{runner} {way}"
    return f"{runner} {_WHOLE}{way}"


def _needed_options(runner: str, main: NodeProcess) -> str:
    words = [*main.node_options, *main.arguments[1:]]
    if "--experimental-vm-modules" in main.environment.get("NODE_OPTIONS", ""):
        words.append("--experimental-vm-modules")
    if any("/tsx/dist/" in word for word in words):
        return "--import tsx"  # The `tsx` command adds its own files as options.

    needed = []
    for word, following in zip(words, [*words[1:], "-"], strict=False):
        name, _, value = word.partition("=")
        if _NEEDED_OPTION.fullmatch(name):
            if not value and not following.startswith("-") and not name.endswith("-types"):
                value = following
            needed.append(f"{'--require' if name == '-r' else name} {value}".strip())
    return " ".join(needed)


def command_for(name: str, tests: Sequence[TestId], folder: str) -> list[str] | None:
    runner, _, way = name.partition(" ")
    tests = [test for test in tests if _TEST_FILE.fullmatch(test.file) and "*[" not in test.file]
    is_script = bool(_SCRIPT.fullmatch(way.removeprefix(_WHOLE)))
    if not tests or not (is_script or way in _DIRECT_WAYS):
        return None
    if way.startswith(_WHOLE):
        return way.removeprefix(_WHOLE).split()

    files = list(dict.fromkeys(relative_argument(test.file, folder) for test in tests))
    loader = [way.replace(" ", "=")] if way in _LOADERS else []
    if runner == "node-test":
        # Its filter by name would also skip a test's subtests, and `--test` reads brackets as a pattern.
        is_pattern = any(re.search(r"[\[*?{(]", file) for file in files)
        return ["node", *loader, files[0]] if is_pattern else ["node", *loader, "--test", *files]

    if is_script:
        start = [*way.split(), "--"] if way.startswith("npm ") else way.split()
    else:
        start = ["yarn" if way == "yarn" else "npx", runner, *loader]
    if runner == "vitest":
        return [*start, *([] if is_script else ["run"]), *files, *_filter("-t", tests)]
    if runner == "jest":
        return [*start, "--runTestsByPath", *files, *_filter("-t", tests)]
    return [*start, *files, *_filter("--grep", tests)]


def _filter(option: str, tests: Sequence[TestId]) -> list[str]:
    """Runners join titles in different ways, and a title may be cut, so anything may lie between them."""
    patterns = []
    for test in tests:
        titles = [escape_pattern(title.strip()) for title in test.names if title.strip()]
        if not titles:
            return []
        patterns.append(".*".join(titles))
    pattern = "|".join(dict.fromkeys(patterns))
    return [option, re.sub("^-", "[-]", pattern)]
