"""The parts of the JavaScript runner that need no Node."""

import json
from dataclasses import replace
from itertools import product
from pathlib import Path

import pytest

from kcojit.runners.javascript.functions import code_lines, name_functions
from kcojit.runners.javascript.journals import NodeProcess
from kcojit.runners.javascript.reproduce import name_for
from kcojit.runners.javascript.rerun import invocation_of
from kcojit.runners.javascript.runner import JavaScriptRunner
from kcojit.runners.protocol import SeenTest, Selection
from kcojit.runners.reproduce import FailedTest, reproduce_command

SOURCE = """\
res.send = function send(body) {
  body.forEach(function (part) {
    write(part);
  });
};
Route.prototype.dispatch = function () {
  function next() {
    // Go on.
  }
};
export const Email = define("Email", (inst) => {
  inst.check = (value) => {
    return value;
  };
});
const handlers = {
  save() {
  },
};
app.get("/", (request) => {
});
"""
LINES = SOURCE.splitlines()


def test_functions_are_named_after_what_holds_them():
    reported = [
        ("send", 1, 5),
        ("", 2, 4),
        ("Route.dispatch", 6, 10),
        ("next", 7, 9),
        ("_callee$", 11, 15),
        ("inst.check", 12, 14),
        ("save", 17, 18),
        ("", 20, 21),
    ]
    assert [function.name for function in name_functions(reported, LINES)] == [
        "res.send",
        "Route.dispatch",
        "Route.dispatch.next",
        "Email",
        "Email.check",
        "handlers.save",
        "app.get.<callback>",
    ]


def test_comments_brackets_and_lines_past_the_end_are_not_code():
    assert code_lines([3, 4, 5, 7, 8, 9, 99], LINES) == [3, 7]


def process(command, **environment):
    scripts = {"vitest": "vitest/vitest.mjs", "jest": "jest/bin/jest.js", "mocha": "mocha/bin/mocha.js"}
    program, *arguments = command.split()
    script = f"/shop/node_modules/{scripts.get(program, program)}"
    return NodeProcess("1", "node", 22, [], [script, *arguments], Path("/shop"), environment, False, [])


@pytest.mark.parametrize(
    ("command", "kept"),
    [
        ("vitest run src --coverage --reporter junit --outputFile=a.xml -c b.ts", "/shop/a.test.js -c b.ts"),
        ("jest -u --reporters default jest-junit --shard=1/2 -w 2 --env jsdom src", "--env jsdom src"),
        ("mocha -R xunit -O output=a.xml --parallel test -r env.js", "test -r env.js"),
    ],
)
def test_a_rerun_keeps_only_the_options_that_change_the_tests(command, kept):
    runner = command.split()[0]

    def rerun_arguments(main):
        invocation = invocation_of(runner, main, [main], {}, [], "")
        selection = Selection("only", ["a.test.js::adds"])
        return JavaScriptRunner().select(invocation, selection, Path("/shop"), Path("/shop")).command[2:]

    main = process(command)
    added = [word for word in rerun_arguments(replace(main, arguments=main.arguments[:1])) if word[0] == "-"]
    assert rerun_arguments(main) == [*kept.split(), *added]


@pytest.mark.parametrize(
    ("command", "script", "expected"),
    [
        ("vitest --coverage", None, "npx vitest run a.test.js -t 'cart.*adds \\(1\\)'"),
        ("mocha -r ts-node/register", None, "npx mocha --require=ts-node/register a.test.js --grep"),
        ("jest -c unit.js", "tsc && jest -c unit.js", "npm run test -- --runTestsByPath a.test.js -t"),
        ("jest -c unit.js", "jest -c unit.js && eslint", "npm run test"),
        ("jest -c unit.js", None, None),
    ],
)
def test_a_reproduction_keeps_the_options_that_the_runner_needs(command, script, expected):
    environment = {"npm_lifecycle_event": "test", "npm_lifecycle_script": script} if script else {}
    name = name_for(command.split()[0], process(command, **environment))

    found = reproduce_command([FailedTest(name, ".", "a.test.js::cart::adds (1)")])

    assert (found and found[: len(expected)]) == expected


def test_a_reproduction_can_use_any_script_that_is_named_for_tests():
    environment = {"npm_lifecycle_event": "test:api:v2", "npm_lifecycle_script": "jest -c api.js"}
    name = name_for("jest", process("jest -c api.js", **environment))

    assert reproduce_command([FailedTest(name, ".", "a.test.js")]).startswith("npm run test:api:v2 -- ")


@pytest.mark.parametrize(
    "name", ["mocha --require a.js", "jest npm run deploy", "jest whole npm run test -w"]
)
def test_a_trace_cannot_add_options_or_other_scripts_to_a_reproduction(name):
    assert reproduce_command([FailedTest(name, ".", "a.test.js::adds")]) is None


def test_the_second_run_loads_few_files_and_an_experiment_all(tmp_path):
    tests = {}
    for file, case in product(range(40), range(3)):
        key = json.dumps([f"{file}.test.js", [str(case)], [0]])
        tests[f"{file}.test.js::{case}"] = SeenTest(key, has_failed=(file, case) == (39, 0))
    main = process("vitest")
    invocation = invocation_of("vitest", main, [main], tests, [], "")

    def files(copy):
        again = JavaScriptRunner().select(
            invocation, Selection("only", list(tests), tests), Path("/shop"), copy
        )
        return [word for word in again.command if word.endswith(".test.js")]

    assert len(files(Path("/shop"))) == 7  # The fewest that hold twenty passing tests.
    assert "/shop/39.test.js" in files(Path("/shop"))
    assert len(files(tmp_path)) == 40


def test_an_arrow_function_is_not_named_after_its_first_parameter():
    lines = [
        "class Till {",
        "  add = (",
        "    price: number,",
        "  ) => {",
        "    this.sum += price",
        "  }",
        "}",
    ]

    assert name_functions([("add", 3, 6)], lines) == [("Till.add", 2, 6)]
