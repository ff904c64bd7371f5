"""Real `go test` runs. They share the user's build cache. The slow ones need ALL_GO_TESTS, as in .ci/go."""

import gzip
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from kcojit.runners.go import overlay
from kcojit.runners.launch import RunOptions, record, rerun
from kcojit.runners.protocol import Selection
from kcojit.traces.reading import load_traces

from runner_contract import SECRET, Example, RunnerContract

ALL = bool(os.environ.get("ALL_GO_TESTS"))
pytestmark = pytest.mark.skipif(not ALL and not shutil.which("go"), reason="Go is not installed")
slow = pytest.mark.skipif(not ALL, reason="it is slow, and .ci/go runs it")

GO_TEST = ["go", "test", "./..."]
MODULE = "module example.com/shop\n\ngo 1.22\n"
CART = """\
package cart

type Cart[T any] struct{ Prices []int }

func Add(a, b int) int {
	return a + b
}

func (c *Cart[T]) Total() int {
	total := 0
	for _, price := range c.Prices {
		// A comment is no code.
		total -= price
	}
	return total
}
"""
FIXED_CART = CART.replace("-=", "+=")


def go_tests(body, *imports, package="cart"):
    header = "".join(f'import "{name}"; ' for name in ("testing", *imports))
    return f"package {package}; {header}\n{body}"


CART_TESTS = go_tests(
    """\
func TestAdd(t *testing.T) { Add(1, 2) }
func TestTotal(t *testing.T) {
	t.Run("no prices", func(t *testing.T) { new(Cart[int]).Total() })
	t.Run("two prices", func(t *testing.T) {
		if (&Cart[int]{[]int{1, 2}}).Total() != 3 {
			t.Errorf("wrong: %s", os.Getenv("CONTRACT_SECRET"))
		}
	})
}
""",
    "os",
)
FAILING = "cart/cart_test.go::TestTotal::two_prices"
PASSING = "cart/cart_test.go::TestTotal::no_prices"


@pytest.fixture(autouse=True)
def _offline_go(monkeypatch):
    monkeypatch.setenv("GOPROXY", "off")
    monkeypatch.setenv("GOTOOLCHAIN", "local")
    monkeypatch.setenv("GOFLAGS", "-buildvcs=false")
    monkeypatch.delenv("GOWORK", raising=False)


@pytest.fixture
def shop(repo):
    repo.commit("Start", {"go.mod": MODULE, "cart/cart.go": CART, "cart/cart_test.go": CART_TESTS})
    return repo


class Recorded:
    def __init__(self, repo, command=GO_TEST, **options):
        self._root = repo.path
        log = repo.path.with_name("log")
        with log.open("wb") as file:
            options = RunOptions(folder=repo.path, log=file.fileno(), **options)
            self.recording = record(command, repo.path.with_name("traces"), options)
        self.output = log.read_text()
        self.tests = self._tests(self.recording)
        self.outcomes = {id: test.outcome for id, test in self.tests.items()}

    def lines(self, id, path="cart/cart.go"):
        return self.tests[id].lines.by_path().get(path, set())

    def again(self, *ids, mode="only"):
        """Return the outcomes of a rerun on the files as they are now."""
        invocation = self.recording.invocations[0]
        options = RunOptions(selection=Selection(mode, ids, invocation.tests), records_lines=False)
        recording = rerun(invocation, self._root, self._root, self._root.with_name("again"), options)
        return {id: test.outcome for id, test in self._tests(recording).items()}

    def _tests(self, recording):
        return (
            {test.id: test for test in load_traces(recording.files, print).tests} if recording.files else {}
        )


def plain(repo, command):
    return subprocess.run(command, cwd=repo.path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def without_times(output):
    return re.sub(r'[\d.]+s\b|\(cached\)|"Time":"[^"]*"|"Elapsed":[\d.]+', "", output)


class TestGo(RunnerContract):
    @pytest.fixture
    def example(self, shop):
        return Example(
            shop,
            ["sh", "-c", "go test ./..."],
            failing=FAILING,
            passing=PASSING,
            path="cart/cart.go",
            function="Cart.Total",
            line=13,
            fixed=FIXED_CART,
            broken="package cart\nfunc (\n",
        )


def test_every_kind_of_test_is_read(shop, monkeypatch):
    monkeypatch.setenv("TOKEN", SECRET)
    body = """\
func check(t *testing.T) { t.Helper(); t.Fatal("no") }
func TestHelper(t *testing.T) { check(t) }
func TestSkip(t *testing.T) { t.Skip() }
func TestNames(t *testing.T) {
	Add(1, 2)
	for _, name := range []string{"same", "same", "", "with/slash", "user " + os.Getenv("TOKEN")} {
		t.Run(name, func(t *testing.T) {})
	}
}
func TestParent(t *testing.T) { t.Run("fine", func(t *testing.T) {}); t.Error("no") }
func TestOwnSuite(t *testing.T) {
	all := func(_, _ string) (bool, error) { return true, nil }
	testing.RunTests(all, []testing.InternalTest{{Name: "TestInner", F: func(t *testing.T) { t.Fail() }}})
}
func TestChild(t *testing.T) {
	child := exec.Command(os.Args[0], "-test.run=TestAdd")
	if output, _ := child.CombinedOutput(); string(output) != "PASS\\n" || testing.CoverMode() != "" {
		t.Error(string(output))
	}
}
func FuzzAdd(f *testing.F) { f.Add(1); f.Fuzz(func(t *testing.T, n int) { Add(n, n) }) }
func ExampleAdd() {
	fmt.Println(Add(1, 1))
	// Output: 3
}
"""
    shop.write({"cart/kinds_test.go": go_tests(body, "fmt", "os", "os/exec")})

    run = Recorded(shop)

    kinds = {id.partition("::")[2]: test for id, test in run.tests.items() if "kinds" in id}
    assert {name: (test.outcome, test.exception) for name, test in kinds.items()} == {
        "TestHelper": ("failed", "t.Fatal"),
        "TestSkip": ("skipped", ""),
        "TestNames::same": ("passed", ""),
        "TestNames::same[1]": ("passed", ""),
        "TestNames::*[0]": ("passed", ""),
        "TestNames::with/slash": ("passed", ""),
        "TestNames::user*[0]": ("passed", ""),
        "TestParent": ("failed", "t.Error"),
        "TestParent::fine": ("passed", ""),
        "TestOwnSuite": ("passed", ""),
        "TestChild": ("passed", ""),
        "FuzzAdd::*[0]": ("passed", ""),
        "ExampleAdd": ("failed", "WrongOutput"),
    }
    assert [frame[1:] for frame in kinds["TestHelper"].traceback] == [(3, "TestHelper"), (2, "check")]
    assert run.lines(FAILING) == {9, 10, 11, 13, 15}
    for name in ("TestNames::same[1]", "FuzzAdd::*[0]", "ExampleAdd"):
        assert run.lines(kinds[name].id) == {5, 6}
    text = b"".join(gzip.decompress(path.read_bytes()) for path in run.recording.files).decode()
    assert SECRET not in text
    assert str(shop.path) not in text


@pytest.mark.parametrize("flag", ["-v", pytest.param("-json", marks=slow)])
def test_the_output_is_that_of_a_plain_run(shop, flag):
    shop.write({"untested/a.go": "package untested\nfunc F() { F() }\n", "empty/a.go": "package empty\n"})
    command = ["go", "test", flag, "-p=1", "./..."]

    run = Recorded(shop, command)

    assert without_times(run.output) == without_times(plain(shop, command).stdout)
    assert run.recording.warnings == []


@pytest.mark.parametrize("flag", ["-json=false", pytest.param("-json", marks=slow)])
def test_a_compile_error_is_a_failed_test_and_stops_no_other_package(shop, flag):
    broken = "package tax\n\nfunc Rate() int {\n\treturn missing\n}\n"
    shop.write({"cart/cart.go": FIXED_CART, "tax/tax.go": broken})
    command = ["go", "test", flag, "./..."]

    run = Recorded(shop, command)

    assert run.outcomes["tax/tax.go"] == "failed"
    assert run.outcomes[FAILING] == "passed"
    assert run.tests["tax/tax.go"].exception == "CompileError"
    assert run.tests["tax/tax.go"].traceback == (("tax/tax.go", 4, "Rate"),)
    assert run.output.count("undefined: missing") == 1
    assert run.again("tax/tax.go") == {"tax/tax.go": "failed"}
    shop.write({"tax/tax.go": broken.replace("missing", "1")})
    assert run.again("tax/tax.go") == {"tax/tax.go": "passed"}


@slow
@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ('import "fmt"\nfunc F() { fmt.Printf("%d", "vet") }', [3]),
        ('import _ "example.com/shop/absent"', [2]),
        ("func F() { return ( }", [2]),
        ('import _ "example.com/shop/cart"', []),
    ],
)
def test_other_errors_before_the_tests_are_compile_errors(shop, text, lines):
    shop.write({"cart/bad.go": f"package cart\n{text}\n"})

    (test,) = Recorded(shop).tests.values()

    assert (test.id, test.exception) == ("cart/bad.go", "CompileError")
    assert [frame.line for frame in test.traceback] == lines


def with_ending(shop, statement):
    shop.write(
        {
            "cart/end.go": 'package cart\nimport ("os"; "time")\nvar _, _ = os.Args, time.Now\n'
            f"func End(none []int) {{\n\t{statement}\n}}\n",
            "cart/end_test.go": go_tests(
                "func TestWaiting(t *testing.T) { t.Parallel() }\n"
                'func TestEnd(t *testing.T) { t.Run("now", func(t *testing.T) { End(nil) }) }\n'
            ),
        }
    )
    return "cart/end_test.go::TestEnd::now"


@pytest.mark.parametrize(
    ("statement", "outcome", "exception", "innermost"),
    [
        ("_ = none[1]", "failed", "panic(runtime.boundsError)", "End"),
        ("time.Sleep(time.Hour)", "unfinished", "", "End"),
        pytest.param("go func() { panic(1) }(); time.Sleep(time.Hour)", "failed", "panic", "End", marks=slow),
        pytest.param("os.Exit(3)", "unfinished", "", "TestEnd", marks=slow),
    ],
)
def test_a_test_that_ends_the_process_keeps_its_lines(shop, statement, outcome, exception, innermost):
    id = with_ending(shop, statement)

    run = Recorded(shop, [*GO_TEST, "-timeout=1s"])

    test = run.tests[id]
    assert (test.outcome, test.exception, test.traceback[-1].name) == (outcome, exception, innermost)
    assert 5 in run.lines(id, "cart/end.go")
    assert {id for id, outcome in run.outcomes.items() if outcome != "passed"} == {id, FAILING}


@slow
def test_a_killed_run_keeps_the_running_test(shop):
    # The test ends its own process group, which a run with a time limit has to itself.
    id = with_ending(shop, "time.Sleep(3 * time.Second); syscall.Kill(0, syscall.SIGKILL)")
    file = shop.path / "cart/end.go"
    file.write_text(file.read_text().replace('"os";', '"os"; "syscall";'))

    run = Recorded(shop, timeout=300)

    assert (run.outcomes[id], run.outcomes[PASSING]) == ("unfinished", "passed")
    assert 5 in run.lines(id, "cart/end.go")
    assert load_traces(run.recording.files, print).is_partial


@slow
@pytest.mark.parametrize(
    ("code", "exception"),
    [("func init() { panic(os.Args) }", "panic"), ("func TestMain(m *testing.M) { os.Exit(1) }", "os.Exit")],
)
def test_a_failure_outside_the_tests_is_named_after_a_test_file(shop, code, exception):
    shop.write({"cart/cart.go": FIXED_CART, "cart/cart_test.go": CART_TESTS + code})

    run = Recorded(shop)

    assert {id: test.exception for id, test in run.tests.items()} == {"cart/cart_test.go": exception}
    shop.write({"cart/cart_test.go": CART_TESTS})
    assert run.again("cart/cart_test.go") == {"cart/cart_test.go": "passed"}


def test_the_users_coverage_is_unchanged(shop):
    shop.write({"cart/cart.go": CART + "func Unused() { Add(1, 1) }\n"})
    command = [*GO_TEST, "-coverprofile", "cover.out"]
    expected = plain(shop, command).stdout, (shop.path / "cover.out").read_text()
    (shop.path / "cover.out").unlink()

    run = Recorded(shop, command)

    assert without_times(run.output) == without_times(expected[0])
    assert (shop.path / "cover.out").read_text() == expected[1]
    assert run.lines(FAILING) - run.lines(PASSING) == {13}


@slow
def test_a_failing_parallel_test_gets_only_its_own_lines(shop):
    body = """\
var both sync.WaitGroup
func init() { both.Add(2) }
func meet() {
	both.Done()
	met := make(chan bool)
	go func() { both.Wait(); close(met) }()
	select { case <-met: case <-time.After(300 * time.Millisecond): }
}
func TestAdd(t *testing.T) { t.Parallel(); Add(1, 2); meet() }
func TestTotal(t *testing.T) { t.Parallel(); new(Cart[int]).Total(); meet(); t.Fail() }
"""
    shop.write({"cart/cart_test.go": go_tests(body, "sync", "time")})

    run = Recorded(shop, [*GO_TEST, "-parallel=2"])

    assert run.lines("cart/cart_test.go::TestAdd") == {5, 6}
    assert run.lines("cart/cart_test.go::TestTotal") == {9, 10, 11, 15}


@slow
def test_a_race_is_found_and_can_be_reproduced(shop, kcojit, monkeypatch):
    monkeypatch.setenv("CGO_ENABLED", "1")
    monkeypatch.setenv("CC", "cc")
    race = """\
package cart
func Race() (n int) {
	done := make(chan bool)
	go func() { n++; close(done) }()
	n++
	<-done
	return
}
"""
    tests = "//go:build slow\n\n" + go_tests("func TestRace(t *testing.T) { Race() }\n")
    shop.write({"cart/cart.go": FIXED_CART, "cart/race.go": race, "cart/race_test.go": tests})

    kcojit(shop, "trace", "--", *GO_TEST, "-race", "-tags", "slow")
    found = kcojit(shop, "diagnose", "--no-diff", "--format=json").json

    assert [(each["id"], each["exception"]) for each in found["failures"]] == [
        ("cart/race_test.go::TestRace", "DataRace")
    ]
    assert found["functions"][0]["name"] == "Race"
    assert found["reproduce"] == "go test -race -tags=slow ./cart -run '^(TestRace)$'"


@slow
def test_a_test_that_fails_only_once_is_flaky(shop):
    body = "var runs int\nfunc TestOnce(t *testing.T) { if runs++; runs == 1 { t.Fail() } }\n"
    shop.write({"cart/cart_test.go": go_tests(body)})

    assert Recorded(shop, [*GO_TEST, "-count=2"]).outcomes == {"cart/cart_test.go::TestOnce": "flaky"}


def test_a_rerun_keeps_the_commands_filters_and_finds_a_moved_case(shop):
    body = """\
func TestCases(t *testing.T) {
	for _, n := range []int{41, 42} {
		t.Run(fmt.Sprint(n*n), func(t *testing.T) { if n == 42 { t.Fail() } })
	}
	t.Run("unsafe", func(t *testing.T) { os.WriteFile("ran", nil, 0o600) })
}
func TestOther(t *testing.T) { os.WriteFile("other", nil, 0o600) }
"""
    shop.write({"cart/cart_test.go": go_tests(body, "fmt", "os")})
    run = Recorded(shop, ["go", "test", "-skip", "TestCases/unsafe", "./..."])
    (shop.path / "cart/other").unlink()
    shop.write({"cart/cart_test.go": go_tests(body.replace("{41,", "{40, 41,"), "fmt", "os")})

    id = "cart/cart_test.go::TestCases::*[1]"
    assert run.again(id) == {id: "failed"}
    assert {path.suffix for path in (shop.path / "cart").iterdir()} == {".go"}


@slow
def test_planned_tests_run_with_the_users_command(shop):
    selection = Selection("first_found", ["cart/cart_test.go::TestGone", PASSING, FAILING])

    assert Recorded(shop, selection=selection).outcomes == {PASSING: "passed"}
    assert "cart/cart_test.go::TestAdd" not in Recorded(shop, selection=Selection("first", [FAILING])).tests


@slow
@pytest.mark.parametrize("has_workspace", [True, False])
def test_modules_behind_make(repo, has_workspace):
    app = "module example.com/app\n\ngo 1.22\n"
    if has_workspace:
        repo.write({"go.work": "go 1.22\nuse ./services/app\nuse ./libs/shop\n"})
    else:
        app += "require example.com/shop v0.0.0\nreplace example.com/shop => ../../libs/shop\n"
    body = "func TestApp(t *testing.T) { cart.Add(1, 2); t.Fail() }\n"
    files = {
        "Makefile": "test:\n\tgo -C libs/shop vet ./...\n\t-go -C libs/shop test -trimpath=false ./...\n"
        "\tcd services/app && go test\n",
        "libs/shop/go.mod": MODULE,
        "libs/shop/cart/cart.go": CART,
        "libs/shop/cart/cart_test.go": CART_TESTS,
        "services/app/go.mod": app,
        "services/app/app_test.go": go_tests(body, "example.com/shop/cart", package="app"),
    }
    repo.commit("Start", files)

    run = Recorded(repo, ["make", "test"])

    assert run.recording.exit_code == 2
    assert run.lines("services/app/app_test.go::TestApp", "libs/shop/cart/cart.go") == {5, 6}
    assert run.tests[f"libs/shop/{FAILING}"].folder == "libs/shop"
    assert run.again(f"libs/shop/{FAILING}") == {f"libs/shop/{FAILING}": "failed"}


@slow
def test_gotestsum_keeps_its_report(shop):
    run = Recorded(shop, ["gotestsum", "--junitfile=report.xml", "--", "-cover", "./..."])

    assert 13 in run.lines(FAILING)
    assert '<testsuites tests="4" failures="2"' in (shop.path / "report.xml").read_text()


@slow
def test_a_test_that_passes_when_gotestsum_retries_it_is_flaky(shop):
    body = 'func TestOnce(t *testing.T) { if os.Mkdir("ran", 0o700) == nil { t.Fail() } }\n'
    shop.write({"cart/cart_test.go": go_tests(body, "os")})

    run = Recorded(shop, ["gotestsum", "--rerun-fails", "--packages=./..."])

    assert (run.recording.exit_code, run.outcomes) == (0, {"cart/cart_test.go::TestOnce": "flaky"})


@slow
@pytest.mark.parametrize("bug", ["total -= price", "total += cost"])
def test_explain_confirms_a_wrong_result_and_a_compile_error(shop, kcojit, bug):
    base = shop.commit("Fix the total", {"cart/cart.go": FIXED_CART})
    shop.commit("Tidy up", {"cart/cart.go": CART.replace("total -= price", bug).replace("a + b", "b + a")})

    found = json.loads(kcojit(shop, "explain", "--base", base, "--format=json", "--", *GO_TEST).out)

    assert found["verdict"] == "confirmed"
    assert [place["name"] for place in found["confirmed"]] == ["Cart.Total"]


@slow
def test_a_changed_module_file_is_really_undone_so_the_base_can_clear_it(shop, kcojit):
    base = shop.commit("Add notes", {"NOTES": ""})
    shop.commit("Need a newer Go", {"go.mod": MODULE.replace("1.22", "1.23")})

    found = json.loads(kcojit(shop, "explain", "--base", base, "--format=json", "--", *GO_TEST).out)

    assert (found["verdict"], found["experiments"]["notes"]) == ("already_failing", [])


@slow
@pytest.mark.parametrize("start", [["run", "./gotestsum"], ["tool", "gotestsum"]])
def test_a_wrapper_that_go_starts_finds_the_shim(shop, start):
    main = 'package main\nimport "os/exec"\nfunc main() { exec.Command("go", "test", "./cart").Run() }\n'
    module = MODULE.replace("1.22", "1.24") + "tool example.com/shop/gotestsum\n"
    shop.write({"go.mod": module, "gotestsum/main.go": main})

    assert Recorded(shop, ["go", *start]).outcomes[FAILING] == "failed"


@slow
def test_the_users_overlay_is_kept(shop):
    shop.write({"_other.go": go_tests("func TestOther(t *testing.T) {}\n")})
    shop.write({"overlay.json": json.dumps({"Replace": {"cart/cart_test.go": "_other.go"}})})

    run = Recorded(shop, [*GO_TEST, "-overlay=overlay.json"])

    assert run.outcomes == {"cart/cart_test.go::TestOther": "passed"}


def goroot():
    return Path(subprocess.check_output(["go", "env", "GOROOT"], text=True).strip())


@slow
def test_a_toolchain_in_the_module_cache_is_recorded(shop, tmp_path, monkeypatch):
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache/toolchain").symlink_to(goroot())
    monkeypatch.setenv("GOROOT", str(tmp_path / "cache/toolchain"))
    monkeypatch.setenv("GOMODCACHE", str(tmp_path / "cache"))

    assert 13 in Recorded(shop).lines(FAILING)


def test_an_unknown_toolchain_runs_unrecorded(shop, tmp_path):
    answer = {"GOFLAGS": "", "GOMODCACHE": "/cache", "GOROOT": str(tmp_path), "GOVERSION": "go3.0"}
    go = tmp_path / "go"
    go.write_text(f"#!/bin/sh\n[ $1 = env ] && echo '{json.dumps(answer)}' && exit\necho \"$@\"\nexit 7\n")
    go.chmod(0o755)

    run = Recorded(shop, [str(go), "test", "./..."])

    assert (run.recording.exit_code, run.output, run.tests) == (7, "test ./...\n", {})
    (warning,) = run.recording.warnings
    assert "go3.0" in warning
    assert "kcojit import" in warning


@slow
@pytest.mark.parametrize("records_lines", [False, True])
def test_the_patched_package_passes_vet(tmp_path, records_lines):
    file = overlay.write_overlay(goroot(), tmp_path, {}, records_lines=records_lines)

    subprocess.run(["go", "vet", f"-overlay={file}", "testing"], cwd=tmp_path, check=True)
