"""The parts of the Go runner that need no toolchain."""

import subprocess
import sys

import pytest

from kcojit.runners.go.arguments import Arguments, split_command
from kcojit.runners.go.runner import GoRunner
from kcojit.runners.go.source import GoFile
from kcojit.runners.reproduce import FailedTest, reproduce_command
from kcojit.traces.working_dir import WorkingDir

SOURCE = b"""\
package shop

type Handler func(int) struct{ a int }
type Table struct {
	visit func()
}

func assembly(n int) int

func Plain(text string) interface{ Close() } {
	_ = "}" + `
func NotOne() {` // }
	return func() {}
}
func (c *Cart) Pointer() {}
func (Cart) Unnamed() {}
func (*Cart) UnnamedPointer() {}
func (t Tree[K, V]) Generic(
	less func(K) bool,
) (func(), error) {
	_ = '{'
}
func Map[T interface{ ~int }](f func(T)) {}

var root = &Command{
	Run: func() {
	},
}
var (
	first  = 1
	second = func() {}
)
"""


def test_functions_have_their_receivers():
    assert GoFile(SOURCE).functions == [
        ("Plain", 10, 14),
        ("Cart.Pointer", 15, 15),
        ("Cart.Unnamed", 16, 16),
        ("Cart.UnnamedPointer", 17, 17),
        ("Tree.Generic", 18, 22),
        ("Map", 23, 23),
        ("root", 26, 27),
        ("second", 31, 31),
    ]


def test_a_block_has_no_line_that_only_its_brace_is_on():
    file = GoFile(b"if a {\n\tb()\n\n\t// c\n} else if d() {\n}\n")

    assert file.lines_of((1, 6, 5, 2)) == [1, 2]


@pytest.mark.parametrize(
    ("words", "packages", "rest"),
    [
        ("-run TestA -v ./a ./b -count 2", "./a ./b", ""),
        ("--tags=x ./... -update -args -run b", "./...", "-args -run b"),
        ("./a -v positional", "./a", "positional"),
        ("-own value ./a", "", "./a"),
    ],
)
def test_packages_are_found_as_go_finds_them(words, packages, rest):
    arguments = Arguments.parse(words.split())

    assert (arguments.packages, arguments.rest) == (packages.split(), rest.split())
    assert sorted(arguments.words()) == sorted(words.split())


def test_the_command_line_overrides_goflags():
    arguments = Arguments.parse(["-race=false"]).with_defaults("-race '-ldflags=-s -w'")

    assert (arguments.value("race"), arguments.value("ldflags")) == ("", "-s -w")


@pytest.mark.parametrize("words", ["-C sub test -v", "test -C=sub -v"])
def test_the_folder_may_come_before_or_after_the_command(words):
    assert split_command(words.split()) == ("sub", ["test", "-v"])


@pytest.mark.parametrize(
    ("runner", "folder", "id", "command"),
    [
        ("go", ".", "a_test.go::TestA::case*[1]", "go test . -run '^(TestA)$'"),
        ("go -tags=db", "app", "app/-x/a.go", "cd app && go test -tags=db ./-x"),
        ("go", ".", ".hidden/a_test.go::TestA", "go test ./.hidden -run '^(TestA)$'"),
        ("go", ".", "a_test.go::Test|.*", None),
        ("go -exec=evil", ".", "a_test.go::TestA", None),
    ],
)
def test_the_command_to_reproduce_trusts_no_trace(runner, folder, id, command):
    assert reproduce_command([FailedTest(runner, folder, id)]) == command


def test_only_a_project_with_a_module_is_recognised(repo, monkeypatch):
    monkeypatch.setattr("shutil.which", lambda name: name)
    repo.commit("Start", {"main.py": ""})
    assert not GoRunner().recognises(["make", "test"], WorkingDir.at(repo.path))

    repo.commit("Add a service", {"services/api/v2/go.mod": "module api\n"})
    assert GoRunner().recognises(["make", "test"], WorkingDir.at(repo.path))


def test_other_projects_load_only_the_runner():
    code = "import sys, kcojit.runners.registry; print(*[name for name in sys.modules if '.go.' in name])"

    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "kcojit.runners.go.runner\n"
