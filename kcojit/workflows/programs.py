"""What a command does, as far as the name and the arguments of its program tell."""

import enum
import re

from kcojit.workflows.shell import operands, option_values


class Effect(enum.Flag):
    """What a script does. Installing, building and linting count as nothing."""

    NOTHING = 0
    TESTS = enum.auto()
    PUBLISHES = enum.auto()
    UNKNOWN = enum.auto()


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Programs that run the command that follows their options, each with its options that take a value.
_UV_OPTIONS = _words(
    "--with -w --with-editable --with-requirements --from --python -p --group --only-group --no-group"
    " --extra --no-extra --package --project --directory --env-file --index --index-url --default-index"
    " --extra-index-url --resolution --prerelease --exclude-newer --constraints -c --color --cache-dir"
    " --python-preference --reinstall-package --upgrade-package -P --config-file --link-mode --find-links"
)
_CONDA_OPTIONS = _words("-n --name -p --prefix --cwd")
_NPX_OPTIONS = _words("-p --package -w --workspace")
_NODE_COVERAGE_OPTIONS = _words(
    "-r --reporter -x --exclude -n --include -o --reports-dir --report-dir --lines --branches --functions"
    " --statements --require -c --config --temp-directory --extension"
)
WRAPPERS = {
    "bunx": _NPX_OPTIONS,
    "c8": _NODE_COVERAGE_OPTIONS,
    "call": _words(""),
    "conda run": _CONDA_OPTIONS,
    "corepack": _words(""),
    "cross-env": _words(""),
    "dbus-run-session": _words(""),
    "dotenv": _words("-e -f -v"),
    "env": _words("-u --unset"),
    "exec": _words(""),
    "go run": _words("-tags -ldflags -C"),
    "go tool": _words(""),
    "mamba run": _CONDA_OPTIONS,
    "micromamba run": _CONDA_OPTIONS,
    "nice": _words("-n"),
    "nohup": _words(""),
    "npx": _NPX_OPTIONS,
    "nyc": _NODE_COVERAGE_OPTIONS,
    "pdm run": _words("-p --project --venv"),
    "pipenv run": _words(""),
    "pipx run": _words("--spec --python"),
    "pixi run": _words("-e --environment --manifest-path"),
    "pnpx": _NPX_OPTIONS,
    "poetry run": _words("-C --directory -P --project"),
    "rye run": _words(""),
    "sudo": _words("-u -g"),
    "time": _words("-f -o"),
    "timeout": _words("-s --signal -k --kill-after"),
    "uv run": _UV_OPTIONS,
    "uv tool run": _UV_OPTIONS,
    "uvx": _UV_OPTIONS,
    "xargs": _words("-n -P -I -L -d"),
    "xvfb-run": _words("-s --server-args -n --server-num -e -f"),
}

_TEST_RUNNERS = _words("pytest py.test unittest jest mocha _mocha vitest borp gotestsum")
_RUNNERS_WITH_SUBCOMMAND = _words(
    "go richgo manage django django-admin setup react-scripts craco vue-cli-service vp"
)
_LISTING_OPTIONS = _words("--version --help -h --collect-only --co --listTests --showConfig --clearCache")
_OTHER_PROGRAMS = _words(
    ": [ [[ apt apt-get awk black brew case cat cd chmod choco codespell command conda cp cut diff echo"
    " eslint exit export false find flake8 for function gofmt golangci-lint grep head isort kcojit ln local"
    " ls mkdir mv mypy oxlint pip popd pre-commit prettier printf pushd pwd pylint pyright read rimraf rm"
    " ruff sed set sleep sort sphinx-build standard tail tar tee test touch tr true tsc tsd tstyche type"
    " unset venv wc which write-host write-output biome xo"
    " drizzle-kit prisma"  # Their `push` and `deploy` prepare a database for the tests.
)
_PUBLISHERS = _words(
    "ansible-playbook gh-pages ghp-import goreleaser jreleaser np scp semantic-release sftp ssh surge vercel"
)
_PUBLISHING_VERBS = _words("deploy gh-deploy publish push upload")
_PUBLISHING_SUBCOMMANDS = {
    "aws": _words("cp sync update-function-code update-service create-deployment"),
    "az": _words("up upload-batch"),
    "gcloud": _words("cp rsync submit"),
    "gsutil": _words("cp rsync"),
    "helm": _words("install upgrade"),
    "kubectl": _words("apply create replace rollout set"),
    "pulumi": _words("up"),
    "rclone": _words("copy sync"),
    "terraform": _words("apply"),
    "tofu": _words("apply"),
}
_PUBLISHING_NAMES = _words("deploy publish push release ship upload")
_TEST_NAMES = _words("test tests unit unittest unittests pytest runtests")
_OTHER_NAMES = _words(
    "bandit bench benchmark benchmarks black build changelog checkspelling checklinks clean codespell"
    " codspeed data deps doc docs docset dts fixtures flake8 fmt format generate install isort lint linters"
    " linting manifest mypy pep8 pep517check pkg precommit commit pylint pyright ruff setup spelling style"
    " twinecheck type typecheck types typescript typing"
)
_MAVEN_OPTIONS = _words("-f --file -pl --projects -P --activate-profiles -s --settings -T --threads -rf -D")
_MAVEN_TEST_GOALS = _words("test integration-test verify package install surefire:test")
_MAVEN_SKIP = re.compile(r"(-D)?(skipTests|maven\.test\.skip(\.exec)?)(=true)?")
_GRADLE_OPTIONS = _words(
    "-x --exclude-task -p --project-dir --tests -I --init-script --console --max-workers"
)


def program_name(word: str) -> str:
    """Return a program's name without its folder, suffix and version: 'python' for 'bin/python3.12'."""
    name = re.split(r"[/\\}]", word)[-1].lower()
    name = re.sub(r"(?<=.)(@.*|[=><~]=.*|\.(exe|cmd|bat|sh|ps1|py|[cm]?[jt]s))$", "", name)
    return re.sub(r"^(python|pypy|pip|pytest)-?[\d.]+t?$", r"\1", name)


def name_parts(name: str) -> list[str]:
    """Split the name of a script, target or task into its words, in lower case."""
    return [part.lower() for part in re.findall(r"[A-Z]?[a-z0-9]+|[A-Z]+", name)]


def effect_of_name(name: str) -> Effect:
    """Return what a script, target or task does, going only by its name."""
    parts = name_parts(name)
    is_about_tests = bool(parts) and parts[0] in _TEST_NAMES and "and" not in parts
    is_about_coverage = "coverage" in parts or "codecov" in parts
    if _PUBLISHING_NAMES.intersection(parts) and not is_about_coverage and not is_about_tests:
        return Effect.PUBLISHES
    if _OTHER_NAMES.intersection(parts) and "and" not in parts:
        return Effect.NOTHING
    if _TEST_NAMES.intersection(parts):
        return Effect.TESTS
    return Effect.UNKNOWN


def effect_of_program(program: str, arguments: list[str]) -> Effect:
    """Return what a program does that runs none of the project's own scripts."""
    words = operands(arguments)
    if program in _OTHER_PROGRAMS:
        return Effect.NOTHING
    if program in _TEST_RUNNERS or (program in _RUNNERS_WITH_SUBCOMMAND and "test" in words[:2]):
        return _effect_of_runner(program, arguments)
    if program in ("mvn", "mvnw", "mvnd"):
        return _effect_of_maven(arguments)
    if program in ("gradle", "gradlew"):
        return _effect_of_gradle(arguments)
    if _publishes(program, arguments):
        return Effect.PUBLISHES
    if re.fullmatch(r"run[-_]?tests?", program):
        return Effect.TESTS
    return Effect.UNKNOWN


def maven_goals(arguments: list[str]) -> list[str]:
    return [word for word in operands(arguments, _MAVEN_OPTIONS) if not word.startswith("$")]


def _effect_of_runner(program: str, arguments: list[str]) -> Effect:
    if _LISTING_OPTIONS.intersection(arguments):
        return Effect.NOTHING
    if program == "vitest" and arguments[:1] in (["bench"], ["list"], ["typecheck"]):
        return Effect.NOTHING
    if program == "go":
        selects_no_test = option_values(arguments, "-run") in (["^$"], ["NONE"])
        if "-c" in arguments or selects_no_test or option_values(arguments, "-fuzz", "-list"):
            return Effect.NOTHING
    return Effect.TESTS


def _effect_of_maven(arguments: list[str]) -> Effect:
    effect = Effect.NOTHING
    skips_tests = any(_MAVEN_SKIP.fullmatch(word) for word in arguments)
    for goal in maven_goals(arguments):
        if goal in _MAVEN_TEST_GOALS and not skips_tests:
            effect |= Effect.TESTS
        elif _PUBLISHING_NAMES.intersection(name_parts(goal)) or goal == "jib:build":
            effect |= Effect.PUBLISHES
        if goal == "deploy" and not skips_tests:
            effect |= Effect.TESTS
    return effect


def _effect_of_gradle(arguments: list[str]) -> Effect:
    effect = Effect.NOTHING
    excluded = option_values(arguments, "-x", "--exclude-task")
    for path in operands(arguments, _GRADLE_OPTIONS):
        task = path.rpartition(":")[2]
        parts = name_parts(task) or [""]
        if task in ("build", "check"):
            if "test" not in excluded and "check" not in excluded:
                effect |= Effect.TESTS
        elif task == "test" or parts[-1] in ("test", "tests"):
            if parts[0] not in ("assemble", "checkstyle", "clean", "compile", "pmd", "spotbugs"):
                effect |= Effect.TESTS
        elif parts[0] in ("assemble", "bundle", "compile", "lint") or task.endswith("MavenLocal"):
            continue
        elif _PUBLISHING_NAMES.intersection(parts) or task == "jib":
            effect |= Effect.PUBLISHES
    return effect


def _publishes(program: str, arguments: list[str]) -> bool:
    first_words = operands(arguments)[:3]
    if program in _PUBLISHERS or effect_of_name(program) == Effect.PUBLISHES:
        return True
    if program == "rsync":
        return any(":" in word for word in arguments)
    if program == "curl":
        return bool(option_values(arguments, "-T", "--upload-file"))
    if first_words[:1] == ["release"] or "--push" in arguments:
        return True
    verbs = _PUBLISHING_VERBS.union(_PUBLISHING_SUBCOMMANDS.get(program, ()))
    return not verbs.isdisjoint(first_words)
