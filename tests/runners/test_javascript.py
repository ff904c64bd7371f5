"""The JavaScript runners, with real Node. `.ci/javascript` installs them and sets JAVASCRIPT_TOOLS."""

import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from kcojit.runners.launch import RunOptions, record, rerun
from kcojit.runners.protocol import Selection
from kcojit.traces.reading import load_traces

from runner_contract import Example, RunnerContract
from support import Repo

# Each is a folder whose node_modules holds one version of every runner.
TOOLS = [Path(folder) for folder in os.environ.get("JAVASCRIPT_TOOLS", "").split(os.pathsep) if folder]
CURRENT = TOOLS[0] if TOOLS else None
COMMANDS = {"vitest": "vitest run", "jest": "jest", "mocha": "mocha", "node-test": "node --test"}
HEADERS = {
    "vitest": "import { describe, it, beforeAll as before, afterAll as after, afterEach } from 'vitest';",
    "jest": "const before = beforeAll, after = afterAll;",
    "mocha": "",
    "node-test": "const { describe, it, before, after, afterEach } = require('node:test');",
}

CALC = """\
// Sums.
function add(a, b) {
  return a + b;
}

class Till {
  subtract(a, b) {
    if (a === undefined) {
      throw new RangeError("no amount");
    }
    // The change.
    return b - a;
  }
}

EXPORTS { add, Till };
"""
TESTS = """\
describe("calc", () => {
  it("adds", () => {
    assert.equal(calc.add(1, 2), 3);
  });
  it("subtracts (twice)", () => {
    assert.equal(new calc.Till().subtract(3, 1), 2, process.env.CONTRACT_SECRET);
  });
});
"""
FILE = "test/calc.test.js"
FAILING = f"{FILE}::calc::subtracts (twice)"
PASSING = f"{FILE}::calc::adds"


@dataclass
class Project:
    repo: Repo
    runner: str
    tools: Path | None

    @property
    def command(self):
        program, *arguments = COMMANDS[self.runner].split()
        return [program if program == "node" else f"node_modules/.bin/{program}", *arguments]

    def calc(self, text=CALC):
        return text.replace("EXPORTS", "export" if self.runner == "vitest" else "module.exports =")

    def test_file(self, body):
        """The body starts on line 2."""
        imports = "const assert = require('assert'), calc = require('../src/calc.js');"
        if self.runner == "vitest":
            imports = "import assert from 'assert'; import * as calc from '../src/calc.js';"
        return f"{HEADERS[self.runner]} {imports}\n{body}"

    def commit(self, body=TESTS, files=None, script=None):
        package = {"name": "shop", "scripts": {"test": script or COMMANDS[self.runner]}}
        own = {
            ".gitignore": "node_modules\ncoverage\n.nyc_output\ndist\n",
            "package.json": json.dumps(package),
            "src/calc.js": self.calc(),
            FILE: self.test_file(body),
        }
        self.repo.write({path: text for path, text in {**own, **(files or {})}.items() if text is not None})
        self.repo.commit("Start")
        if self.tools:
            modules = self.repo.path / "node_modules"
            modules.mkdir(exist_ok=True)
            for entry in (self.tools / "node_modules").iterdir():
                (modules / entry.name).symlink_to(entry)

    def record(self, command=None, **options):
        output = self.repo.path.parent / "traces"
        self.recording = record(command or self.command, output, RunOptions(folder=self.repo.path, **options))
        self.trace = load_traces([output], print)
        return {test.id.removeprefix(f"{FILE}::"): test for test in self.trace.tests}


def outcomes(tests):
    return {id: test.outcome for id, test in tests.items()}


def lines(test, path="src/calc.js"):
    return sorted(test.lines.by_path().get(path, ()))


def runners(*names, every_version=True):
    """Run a test with each of these runners."""
    cases = []
    for name in names or COMMANDS:
        if name == "node-test":
            cases.append(pytest.param((name, CURRENT), id=name))
            continue
        for tools in (TOOLS if every_version else TOOLS[:1]) or [None]:
            cases.append(pytest.param((name, tools), id=f"{name}-{tools.name}" if tools else name))
    return pytest.mark.parametrize("project", cases, indirect=True)


@pytest.fixture
def project(request, repo, monkeypatch):
    runner, tools = request.param if isinstance(request.param, tuple) else (request.param, CURRENT)
    if not shutil.which("node") or not shutil.which("npm"):
        pytest.skip("Node or npm is not installed")
    if int(subprocess.check_output(["node", "--version"], text=True)[1:].partition(".")[0]) < 20:
        pytest.skip("Node is older than version 20")
    if runner != "node-test" and not tools:
        pytest.skip(f"{runner} is not installed: run .ci/javascript")
    monkeypatch.setenv("npm_config_offline", "true")
    monkeypatch.setenv("npm_config_update_notifier", "false")
    return Project(repo, runner, tools)


@runners()
class TestContract(RunnerContract):
    @pytest.fixture
    def example(self, project):
        project.commit()
        return Example(
            project.repo,
            ["npm", "test"],
            failing=FAILING,
            passing=PASSING,
            path="src/calc.js",
            function="Till.subtract",
            line=12,
            fixed=project.calc().replace("b - a", "a - b"),
            broken="function add( {\n",
        )


HARD_CASES = """\
describe("set-up", () => {
  before(() => { new calc.Till().subtract(); });
  it("first", () => {});
  it("second", () => {});
});
describe("tear-down", () => {
  after(() => { throw new TypeError("late"); });
  it("first", () => {});
  it("last", () => {});
});
describe("titles", () => {
  it("same", () => { calc.add(1, 1); });
  it("same", () => { assert.fail(); });
  it("logs in with " + process.env.PASSWORD, () => { assert.equal(new calc.Till().subtract(2, 1), 1); });
  it("takes until " + process.hrtime.bigint(), () => { calc.add(1, 1); assert.fail(); });
  it.skip("skipped", () => {});
});
"""
RETRIES = {
    "vitest": 'it("flaky", { retry: 1 }, () => assert(tries++)); it.fails("known", () => assert(0));',
    "jest": 'jest.retryTimes(1); it("flaky", () => assert(tries++)); it.failing("known", () => assert(0));',
    "mocha": 'it("flaky", function () { this.retries(1); assert(tries++); });',
    "node-test": 'it("known", { todo: true }, () => assert.fail());',
}


@runners()
def test_hooks_retries_and_titles_are_read_correctly(project, monkeypatch):
    monkeypatch.setenv("PASSWORD", "hunter" + "2222")
    project.commit(f"{HARD_CASES}let tries = 0;\n{RETRIES[project.runner]}")

    tests = project.record()

    expected = {
        "set-up::first": "failed",
        "set-up::second": "failed",
        "tear-down::first": "passed",
        "tear-down::last": "failed",
        "titles::same": "passed",
        "titles::same[1]": "failed",
        "titles::logs in with*[0]": "failed",
        "titles::takes until*[0]": "failed",
        "titles::skipped": "skipped",
    }
    expected |= {"flaky": "flaky"} if "flaky" in RETRIES[project.runner] else {}
    expected |= {"known": "skipped"} if "known" in RETRIES[project.runner] else {}
    assert outcomes(tests) == expected
    assert project.recording.warnings == []
    assert not project.trace.is_partial
    second = tests["set-up::second"]
    assert (second.exception, tests["tear-down::last"].exception) == ("RangeError", "TypeError")
    assert [(frame.path, frame.line) for frame in second.traceback] == [(FILE, 3), ("src/calc.js", 9)]
    assert lines(second) == [7, 8, 9]
    assert lines(tests["titles::logs in with*[0]"]) == [7, 8, 12]
    assert lines(tests["titles::same"]) == lines(tests["titles::takes until*[0]"]) == [2, 3]
    assert lines(tests["titles::same[1]"]) == []


@runners()
def test_a_file_that_does_not_compile_is_a_failed_test_with_its_line(project):
    project.commit(files={"src/calc.js": project.calc().replace("b - a", "b - * a")})

    (test,) = project.record().values()

    assert (test.id, test.outcome) == (FILE, "failed")
    assert (test.traceback[-1].path, test.traceback[-1].line) == ("src/calc.js", 12)


@runners(every_version=False)
def test_a_crash_leaves_the_running_test_unfinished(project):
    child_process = (
        "await import('child_process')" if project.runner == "vitest" else "require('child_process')"
    )
    kill = f"({child_process}).execSync(`kill -9 ${{process.pid}}`);"
    project.commit(f'it("fine", () => {{}});\nit("dies", async () => {{ {kill} }});')

    assert outcomes(project.record()) == {"fine": "passed", "dies": "unfinished"}
    assert project.trace.is_partial


@runners("mocha", every_version=False)
def test_a_test_that_hangs_gets_its_lines(project):
    loop = project.calc().replace("return b - a;", "while (a) b++;")
    project.commit(files={"src/calc.js": loop})

    tests = project.record(timeout=8)

    assert outcomes(tests) == {"calc::adds": "passed", "calc::subtracts (twice)": "unfinished"}
    assert lines(tests["calc::subtracts (twice)"]) == [7, 8, 12]


TYPED_CALC = """\
interface Amount {
  value: number;
}

enum Sign { Plus, Minus }

export class Till<
  T extends Amount,
> {
  constructor(private readonly sign = Sign.Minus) {}

  subtract(a: T, b: T): number {
    if (this.sign === Sign.Plus) {
      return 0;
    }
    throw new RangeError("todo");
  }
}

export const add = (a: number, b: number): number => {
  return a + b;
};
"""
TYPED_TESTS = """\
import * as calc from "../src/calc";
type Unused = string;

it("adds", () => { calc.add(1, 2); });
it("subtracts", () => { new calc.Till().subtract({ value: 3 }, { value: 1 }); });
"""
TYPED_FILE = "test/calc.test.ts"
TYPED_SCRIPTS = {
    "vitest": "vitest run --globals",
    "jest": "jest --preset ts-jest",
    "mocha": f"mocha --import=tsx {TYPED_FILE}",
    "node-test": f"node --import tsx --test {TYPED_FILE}",
}


def commit_typescript(project, script, calc=TYPED_CALC):
    if not project.tools:
        pytest.skip("TypeScript is not installed: run .ci/javascript")
    header = "declare const it: any;" if project.runner != "node-test" else 'import { it } from "node:test";'
    options = {"target": "es2022", "module": "commonjs", "outDir": "dist", "sourceMap": True, "types": []}
    files = {
        FILE: None,
        "src/calc.js": None,
        "src/calc.ts": calc,
        TYPED_FILE: f"{header} {TYPED_TESTS}",
        "tsconfig.json": json.dumps({"compilerOptions": options}),
    }
    project.commit(files=files, script=script)


def assert_typescript_lines(project, file=TYPED_FILE):
    tests = project.record(["npm", "test"])
    failing = tests[f"{file}::subtracts"]
    assert project.recording.warnings == []
    # Node 20 also counts the class's first line, for setting its fields.
    assert lines(failing, "src/calc.ts") in ([10, 12, 13, 16], [7, 10, 12, 13, 16])
    assert lines(tests[f"{file}::adds"], "src/calc.ts") == [20, 21]
    assert [(frame.path, frame.line) for frame in failing.traceback] == [(TYPED_FILE, 5), ("src/calc.ts", 16)]
    functions = {(each.name, each.first, each.last) for each in project.trace.functions if "src" in each.path}
    assert {("Till.constructor", 10, 10), ("Till.subtract", 12, 17), ("add", 20, 22)} <= functions


@runners()
def test_typescript_has_the_lines_and_names_of_its_source(project):
    commit_typescript(project, TYPED_SCRIPTS[project.runner])
    assert_typescript_lines(project)


@runners("vitest", every_version=False)
@pytest.mark.parametrize("pool", ["threads", "vmForks"])
def test_other_vitest_pools_are_recorded(project, pool):
    commit_typescript(project, f"vitest run --globals --pool {pool}")
    assert_typescript_lines(project)


@runners("mocha", every_version=False)
def test_a_project_that_compiles_first_is_compiled_again_in_a_copy(project, tmp_path):
    commit_typescript(project, "tsc && mocha dist/test")
    assert_typescript_lines(project, "dist/test/calc.test.js")
    (invocation,) = project.recording.invocations
    copy = shutil.copytree(project.repo.path, tmp_path / "copy", symlinks=True)
    (copy / "src/calc.ts").write_text(TYPED_CALC.replace('throw new RangeError("todo")', "return 2"))
    selection = Selection("only", ["dist/test/calc.test.js::subtracts"], invocation.tests)

    again = rerun(invocation, project.repo.path, copy, tmp_path / "again", RunOptions(selection=selection))

    assert [test.outcome for test in load_traces(again.files, print).tests] == ["passed"]


@runners("mocha", every_version=False)
def test_an_error_of_the_compiler_is_a_failed_test_with_its_line(project):
    commit_typescript(project, "tsc && mocha dist/test", TYPED_CALC.replace("return 0", 'return "0"'))

    (test,) = project.record(["npm", "test"]).values()

    assert (test.id, test.outcome, test.traceback[-1].line) == ("src/calc.ts", "failed", 14)


@runners("mocha", every_version=False)
def test_a_source_map_that_does_not_fit_gives_no_lines(project):
    commit_typescript(project, "mocha dist/test")
    subprocess.run(["node_modules/.bin/tsc", "--noCheck"], cwd=project.repo.path, check=True)
    project.repo.write({"src/calc.ts": "// Two more\n// lines.\n" + TYPED_CALC})

    test = project.record(["npm", "test"])["dist/test/calc.test.js::subtracts"]

    assert "src/calc.ts" not in {*test.lines.paths, *(frame.path for frame in test.traceback)}
    (warning,) = project.recording.warnings
    assert "dist/src/calc.js: the source map is missing or does not fit" in warning


@pytest.mark.parametrize(
    ("project", "script"),
    [
        ("vitest", "vitest run --coverage --coverage.reportOnFailure --coverage.reporter lcovonly"),
        ("jest", "jest --coverage --coverageProvider v8"),
        ("mocha", "c8 --reporter lcovonly mocha --parallel --jobs 2"),
        ("mocha", "nyc --reporter lcovonly mocha"),
    ],
    indirect=["project"],
)
def test_the_users_coverage_is_unchanged(project, script):
    project.commit(script=script)
    report = project.repo.path / "coverage/lcov.info"
    subprocess.run(["npm", "test"], cwd=project.repo.path, capture_output=True)
    plain = report.read_text()
    report.unlink()

    tests = project.record(["npm", "test"])

    assert "DA:12,1" in plain
    assert report.read_text() == plain
    assert outcomes(tests) == {"calc::adds": "passed", "calc::subtracts (twice)": "failed"}
    assert lines(tests["calc::subtracts (twice)"]) == [7, 8, 12]
    assert tests["calc::subtracts (twice)"].traceback[-1].line == 7


@runners("node-test")
def test_subtests_are_tests_and_a_runner_in_a_test_adds_none(project):
    body = """\
it("outer", async (t) => {
  const sum = calc.add(1, 1);
  await t.test("good", () => { require("child_process").execSync("node inner.js"); });
  await t.test("bad", () => { new calc.Till().subtract(); });
});
"""
    project.commit(body, {"inner.js": 'require("node:test")("inner", () => {});'})

    tests = project.record()

    assert outcomes(tests) == {"outer": "skipped", "outer::good": "passed", "outer::bad": "failed"}
    assert lines(tests["outer::bad"]) == [2, 3, 7, 8, 9]


@runners("mocha", every_version=False)
def test_workspaces_with_two_runners_give_one_trace(project, kcojit):
    node_test = Project(project.repo, "node-test", None)
    files = {FILE: None, "package.json": json.dumps({"workspaces": ["a", "b"]})}
    for name, each in (("a", project), ("b", node_test)):
        files[f"{name}/package.json"] = json.dumps({"name": name, "scripts": {"test": COMMANDS[each.runner]}})
        files[f"{name}/{FILE}"] = each.test_file(TESTS).replace("../src", "../../src")
    project.commit(files=files)

    kcojit(project.repo, "trace", "--", "npm", "test", "--workspaces")
    found = kcojit(project.repo, "diagnose", "--no-diff", "--format=json").json

    tests = load_traces([project.repo.path / "kcojit-traces"], print).tests
    assert {test.id for test in tests if test.outcome == "failed"} == {f"a/{FAILING}", f"b/{FAILING}"}
    assert found["functions"][0]["name"] == "Till.subtract"
    assert found["reproduce"].startswith(("cd a && npx mocha", "cd b && node --test"))


@runners("node-test")
def test_an_unknown_version_runs_unrecorded(project, tmp_path):
    files = {
        "tools/mocha/package.json": '{"version": "99.0.0"}',
        "tools/mocha/lib/mocha.js": "process.exitCode = 3;",
    }
    project.commit(files=files)

    command = ["node", "tools/mocha/lib/mocha.js"]
    recording = record(command, tmp_path / "traces", RunOptions(folder=project.repo.path))

    assert (recording.exit_code, recording.files) == (3, [])
    (warning,) = recording.warnings
    assert "Mocha 99.0.0 was not recorded" in warning
    assert "kcojit import" in warning


@runners("jest", "mocha", "node-test", every_version=False)
def test_es_modules_are_recorded_when_the_script_overwrites_node_options(project):
    script = f"NODE_OPTIONS=--experimental-vm-modules {COMMANDS[project.runner]}"
    header = "import { describe, it } from 'node:test';" if project.runner == "node-test" else ""
    files = {
        "package.json": json.dumps({"type": "module", "scripts": {"test": script}}),
        "src/calc.js": CALC.replace("EXPORTS", "export"),
        FILE: f"{header} import assert from 'assert'; import * as calc from '../src/calc.js';\n{TESTS}",
    }
    project.commit(files=files)

    assert lines(project.record(["npm", "test"])["calc::subtracts (twice)"]) == [7, 8, 12]

    project.repo.write({"src/calc.js": files["src/calc.js"].replace("b - a", "b - * a")})
    (test,) = project.record(["npm", "test"]).values()
    assert (test.id, test.traceback[-1].path, test.traceback[-1].line) == (FILE, "src/calc.js", 12)


@runners("vitest", every_version=False)
def test_a_failure_outside_any_test_is_named(project):
    project.commit('it("leaks", async () => { Promise.reject(1); await new Promise(setImmediate); });')

    assert outcomes(project.record()) == {"leaks": "passed"}
    (warning,) = project.recording.warnings
    assert "unhandled error" in warning


@runners("node-test")
def test_explain_confirms_the_change_that_broke_a_test(project, kcojit):
    fixed = project.calc().replace("b - a", "a - b")
    project.commit(files={"src/calc.js": fixed})
    project.repo.commit("Tidy", {"src/calc.js": project.calc().replace("a + b", "b + a")})

    found = kcojit(project.repo, "explain", "--base", "HEAD~", "--", *project.command)

    assert found.out.startswith("Undoing the change to `Till.subtract` makes 1 of 1 failing test pass")
    assert "src/calc.js:12" in found.out
    assert project.repo.git("status", "--porcelain") == ""


@runners("vitest")
def test_only_the_first_run_checks_the_types_of_a_workspaces_project(project):
    checker = project.repo.path / "check.cjs"
    types = {"enabled": True, "checker": str(checker), "include": [FILE]}
    config = {"test": {"projects": [{"test": {"name": "shop", "typecheck": types}}]}}
    files = {
        "check.cjs": "#!/usr/bin/env node\nrequire('fs').appendFileSync(`${__dirname}/checks`, 'x');",
        "vitest.config.mjs": f"export default {json.dumps(config)};",
        "tsconfig.json": "{}",
    }
    project.commit(files=files)
    checker.chmod(0o755)

    tests = project.record()

    assert 12 in lines(tests["calc::subtracts (twice)"])
    assert (project.repo.path / "checks").read_text() == "x"


OLD_BROWSERS = """\
import assert from "assert";

export class Till {
  constructor(...prices) {
    this.prices = [...prices];
  }

  get total() {
    const none = 0,
      add = (sum, price) => {
        return sum - price;
      };
    return this.prices.reduce(add, none);
  }
}
"""


@runners("jest")
def test_code_that_babel_compiles_for_old_browsers_keeps_its_lines_and_names(project):
    files = {"src/calc.js": OLD_BROWSERS, ".babelrc": json.dumps({"presets": ["@babel/preset-env"]})}
    project.commit('it("adds", () => assert.equal(new calc.Till(1, 2).total, 3));', files)

    test = project.record()["adds"]

    names = [function.name for function in project.trace.functions if function.path == "src/calc.js"]
    assert (project.recording.warnings, lines(test)) == ([], [4, 5, 8, 9, 10, 11, 13])
    assert names == ["Till.constructor", "Till.total", "Till.total.add"]
