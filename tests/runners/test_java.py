"""Real builds with Maven and Gradle. `.ci/java` installs the tools and their libraries, and runs these."""

import gzip
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from kcojit.runners.launch import RunOptions, record, rerun
from kcojit.runners.protocol import Selection
from kcojit.runners.reproduce import FailedTest, reproduce_command
from kcojit.traces.reading import load_traces

from runner_contract import Example, RunnerContract
from support import Repo

TOOLS = os.environ.get("JAVA_TEST_TOOLS")
pytestmark = pytest.mark.skipif(not TOOLS, reason="needs Maven, Gradle and their libraries: run .ci/java")

JUNIT_4 = "junit:junit:4.13.2"
JUNIT_5 = "org.junit.jupiter:junit-jupiter:5.14.5"
JUNIT_6 = "org.junit.jupiter:junit-jupiter:6.1.3"
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
IGNORED = "target/\nbuild/\n.gradle/\n"


@pytest.fixture(autouse=True, scope="module")
def _tools():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", f"{TOOLS}/programs/bin{os.pathsep}{os.environ['PATH']}")
        patch.setenv("MAVEN_OPTS", f"-Dmaven.repo.local={TOOLS}/repository {QUICK_JVM}")
        patch.setenv("GRADLE_USER_HOME", f"{TOOLS}/gradle")
        patch.setenv("XDG_CACHE_HOME", f"{TOOLS}/cache")
        yield
        subprocess.run(["gradle", "--stop"], capture_output=True)


def pom(name, *libraries, modules=(), plugins="", surefire=""):
    dependencies = ""
    for library in libraries:
        group, artifact, version = library.split(":")
        dependencies += (
            f"<dependency><groupId>{group}</groupId><artifactId>{artifact}</artifactId>"
            f"<version>{version}</version></dependency>"
        )
    return f"""<project>
      <modelVersion>4.0.0</modelVersion>
      <groupId>shop</groupId><artifactId>{name}</artifactId><version>1</version>
      <packaging>{"pom" if modules else "jar"}</packaging>
      <modules>{"".join(f"<module>{module}</module>" for module in modules)}</modules>
      <properties><maven.compiler.release>17</maven.compiler.release><argLine/></properties>
      <dependencies>{dependencies}</dependencies>
      <build><plugins>
        <plugin><artifactId>maven-compiler-plugin</artifactId><version>3.14.0</version></plugin>
        <plugin><artifactId>maven-surefire-plugin</artifactId><version>3.5.6</version>
          <configuration><argLine>@{{argLine}} -Dshop=open {QUICK_JVM}</argLine>{surefire}</configuration>
        </plugin>
        {plugins}
      </plugins></build>
    </project>"""


def line_of(source, text):
    (number,) = [number for number, line in enumerate(source.splitlines(), start=1) if text in line]
    return number


class Run:
    def __init__(self, recording):
        self.recording = recording
        self.trace = load_traces(recording.files, print)
        self.tests = {test.id.partition("::")[2] or test.id: test for test in self.trace.tests}

    def outcomes(self, prefix=""):
        return {
            id.removeprefix(prefix): test.outcome for id, test in self.tests.items() if id.startswith(prefix)
        }

    def ran(self, id, text):
        """Return whether the test ran the line of Calc.java that has this text."""
        by_path = self.tests[id].lines.by_path()
        return any(line_of(CALC, text) in by_path[path] for path in by_path if path.endswith("/Calc.java"))


def run(repo, command, **options):
    output = repo.path.parent / "traces"
    return Run(record(command, output, RunOptions(folder=repo.path, wants_invocations=True, **options)))


def run_in_copy(first, repo, copy, ids):
    (invocation,) = first.recording.invocations
    options = RunOptions(selection=Selection("only", ids, invocation.tests), records_lines=False)
    return Run(rerun(invocation, repo.path, copy.path, copy.path.parent / "again", options))


CALC_PATH = "src/main/java/shop/Calc.java"
CALC = """\
package shop;

import java.util.function.IntSupplier;

public class Calc {
    static final int[] TABLE = table();

    static int[] table() {
        return new int[] {1, 2};
    }

    public static int add(int a, int b) {
        return a + b;
    }

    public static int subtract(int a, int b) {
        return b - a;
    }

    public static int divide(int a, int b) {
        IntSupplier quotient = () -> {
            return a / b;
        };
        return quotient.getAsInt();
    }

    public static String sign(int a) {
        return
            new String(a < 0 ? "minus" : "plus");
    }

    public static void spin() {
        for (long turns = 0; ; turns++) Thread.yield();
    }
}
"""
CALC_TEST_PATH = "src/test/java/shop/CalcTest.java"
CALC_TEST = """\
package shop;

import static org.junit.jupiter.api.Assertions.assertEquals;
import org.junit.jupiter.api.Test;

class CalcTest {
    @Test void adds() { assertEquals(3, Calc.add(1, 2)); }
    @Test void subtracts() { assertEquals(2, Calc.subtract(3, 1), System.getenv("CONTRACT_SECRET")); }
}
"""
FIXED = CALC.replace("b - a", "a - b")
BROKEN = CALC.replace("b - a", "b - c")
GRADLE_BUILD = f"""\
plugins {{ id 'java' }}
repositories {{ mavenCentral() }}
dependencies {{
    testImplementation '{JUNIT_5}'
    testRuntimeOnly 'org.junit.platform:junit-platform-launcher'
}}
test {{ useJUnitPlatform(); jvmArgs '{QUICK_JVM}'.split() }}
"""


def example_of(repo, command, files, module=""):
    sources = {module + CALC_PATH: CALC, module + CALC_TEST_PATH: CALC_TEST}
    repo.commit("Start", {".gitignore": IGNORED, **sources, **files})
    return Example(
        repo,
        command,
        failing=f"{module}{CALC_TEST_PATH}::CalcTest::subtracts",
        passing=f"{module}{CALC_TEST_PATH}::CalcTest::adds",
        path=module + CALC_PATH,
        function="Calc.subtract",
        line=line_of(CALC, "b - a"),
        fixed=FIXED,
        broken=BROKEN,
    )


class JavaContract(RunnerContract):
    def test_a_compile_error_is_a_failed_test_that_passes_once_it_compiles(self, example, tmp_path):
        example.repo.write({example.path: BROKEN})
        first = run(example.repo, example.command)
        copy = Repo(shutil.copytree(example.repo.path, tmp_path / "copy"))
        copy.write({example.path: CALC})

        (error,) = first.tests.values()
        assert (error.id, error.outcome, error.exception) == (example.path, "failed", "CompileError")
        assert [(frame.path, frame.line) for frame in error.traceback] == [(example.path, example.line)]
        assert run_in_copy(first, example.repo, copy, [error.id]).outcomes() == {error.id: "passed"}


class TestMavenThroughMake(JavaContract):
    @pytest.fixture
    def example(self, repo):
        files = {"pom.xml": pom("shop", JUNIT_6), "Makefile": "test:\n\tmvn -B -q test\n"}
        return example_of(repo, ["make", "test"], files)


class TestGradle(JavaContract):
    @pytest.fixture
    def example(self, repo):
        files = {
            "settings.gradle": "include 'app'\n",
            "gradle.properties": f"org.gradle.configuration-cache=true\norg.gradle.jvmargs={QUICK_JVM}\n",
            "app/build.gradle": GRADLE_BUILD,
        }
        return example_of(repo, ["gradle", "test"], files, module="app/")


JUPITER_TESTS = """\
package shop;

import static org.junit.jupiter.api.Assertions.*;
import java.time.Duration;
import java.util.concurrent.*;
import java.util.stream.Stream;
import org.junit.jupiter.api.*;
import org.junit.jupiter.api.parallel.*;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

@TestMethodOrder(MethodOrderer.MethodName.class)
class JupiterTest {
    static int attempts;

    @BeforeAll static void prepare() { Calc.sign(1); }
    static Stream<String> words() { return Stream.of("one", System.getenv("SHOP_TOKEN")); }

    @Test void abandoned() { assertTimeoutPreemptively(Duration.ofMillis(200), () -> Calc.spin()); }
    @Test void argLine() throws Exception {
        Thread.sleep(50);
        assertEquals("open", System.getProperty("shop"));
    }
    @Test void assumed() { Assumptions.assumeTrue(false); }
    @Test @Disabled void disabled() {}
    @Test void divides() { Calc.divide(1, 0); }
    @Test void flaky() { assertTrue(++attempts > 1); }
    @ParameterizedTest @MethodSource("words") void shortWord(String word) { assertEquals(3, word.length()); }
    @TestFactory Stream<DynamicTest> dynamic() {
        return words().map(word -> DynamicTest.dynamicTest(word, () -> Calc.add(1, 1)));
    }
    @Test void startsJava() throws Exception {
        Process java = new ProcessBuilder(System.getProperty("java.home") + "/bin/java", "--version").start();
        assertEquals(0, java.getErrorStream().readAllBytes().length);
    }
    @Test void hasNoAsm() {
        assertThrows(ClassNotFoundException.class, () -> Class.forName("org.objectweb.asm.ClassReader"));
    }
    @Nested class Inner { @Test void subtracts() { assertEquals(1, Calc.subtract(2, 1)); } }
}

class SetupTest {
    @BeforeAll static void prepare() { assertEquals(1, Calc.subtract(2, 1)); }
    @Test void never() {}
}

@Execution(ExecutionMode.CONCURRENT)
class ParallelTest {
    static final CyclicBarrier BOTH = new CyclicBarrier(2);

    @Test void adds() throws Exception { meet(); Calc.add(1, 1); Calc.sign(1); meet(); }
    @Test void subtracts() throws Exception { meet(); Calc.subtract(1, 1); Calc.sign(1); meet(); }
    void meet() throws Exception { BOTH.await(60, TimeUnit.SECONDS); }
}
"""
PARALLEL = """\
junit.jupiter.execution.parallel.enabled=true
junit.jupiter.execution.parallel.config.strategy=fixed
junit.jupiter.execution.parallel.config.fixed.parallelism=3
"""
VINTAGE_TESTS = """\
package old;

import static org.junit.Assert.*;
import org.junit.*;
import shop.Calc;

public class OldTest {
    static int attempts;
    public static class Sample { @Test public void fails() { fail(); } }

    @Test public void assumed() { Assume.assumeTrue(false); }
    @Test @Ignore public void ignored() {}
    @Test(expected = ArithmeticException.class) public void expected() { Calc.divide(1, 0); }
    @Test public void flaky() { assertTrue(++attempts > 1); }
    @Test public void runsJUnit() {
        assertFalse(org.junit.runner.JUnitCore.runClasses(Sample.class).wasSuccessful());
    }
}
"""
VINTAGE_CASES = """\
package old;

import org.junit.*;
import org.junit.runners.Parameterized;

@org.junit.runner.RunWith(Parameterized.class)
public class CasesTest {
    @Parameterized.Parameters(name = "{0}") public static Object[][] cases() {
        String name = System.getenv("SHOP_TOKEN");
        return new Object[][] {{name, 1}, {name, 2}};
    }
    @Parameterized.Parameter(0) public String name;
    @Parameterized.Parameter(1) public int number;
    @Test public void subtracts() { Assert.assertEquals(number - 1, shop.Calc.subtract(number, 1)); }
}
"""
VINTAGE_SETUP = """\
package old;

public class OldSetupTest {
    @org.junit.BeforeClass public static void prepare() {
        org.junit.Assert.assertEquals(1, shop.Calc.subtract(2, 1));
    }
    @org.junit.Test public void never() {}
}
"""
JACOCO = """<plugin><groupId>org.jacoco</groupId><artifactId>jacoco-maven-plugin</artifactId>
  <version>0.8.14</version><executions>
    <execution><goals><goal>prepare-agent</goal></goals></execution>
    <execution><id>report</id><phase>test</phase><goals><goal>report</goal></goals></execution>
  </executions></plugin>"""
RETRY = "<rerunFailingTestsCount>1</rerunFailingTestsCount>"
IN_ORDER = "<runOrder>alphabetical</runOrder>"
TOKEN = "t0k3n" + "v4lu3"
MAVEN = ["mvn", "-B", "-q", "-Dmaven.test.failure.ignore"]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    repo = Repo.init(tmp_path_factory.mktemp("java") / "a shop")
    files = {
        ".gitignore": IGNORED,
        "pom.xml": pom("all", modules=["core", "old"]),
        "core/pom.xml": pom("core", JUNIT_5, plugins=JACOCO, surefire=RETRY + IN_ORDER),
        f"core/{CALC_PATH}": CALC,
        "core/src/test/java/shop/JupiterTest.java": JUPITER_TESTS,
        "core/src/test/resources/junit-platform.properties": PARALLEL,
        "old/pom.xml": pom("old", "shop:core:1", JUNIT_4, surefire=RETRY),
        "old/src/test/java/old/OldTest.java": VINTAGE_TESTS,
        "old/src/test/java/old/CasesTest.java": VINTAGE_CASES,
        "old/src/test/java/old/OldSetupTest.java": VINTAGE_SETUP,
    }
    files["core/pom.xml"] = files["core/pom.xml"].replace(
        "</version></dep", "</version><scope>test</scope></dep"
    )
    repo.commit("Start", files)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SHOP_TOKEN", TOKEN)
        yield repo


@pytest.fixture(scope="module")
def first(shop):
    return run(shop, [*MAVEN, "test"])


class TestSeveralModules:
    def test_outcomes_of_junit_5(self, first):
        assert first.outcomes("JupiterTest::") == {
            "abandoned": "failed",
            "argLine": "passed",
            "assumed": "skipped",
            "disabled": "skipped",
            "divides": "failed",
            "dynamic[0]": "passed",
            "dynamic[1]": "passed",
            "flaky": "flaky",
            "hasNoAsm": "passed",
            "shortWord[0]": "passed",
            "shortWord[1]": "failed",
            "startsJava": "passed",
            "Inner::subtracts": "failed",
        }
        assert first.outcomes("SetupTest") == {"": "failed"}
        assert first.recording.warnings == []

    def test_outcomes_of_junit_4(self, first):
        assert first.outcomes("OldTest::") == {
            "assumed": "skipped",
            "expected": "passed",
            "flaky": "flaky",
            "ignored": "skipped",
            "runsJUnit": "passed",
        }
        assert first.outcomes("CasesTest::") == {"subtracts[0]": "passed", "subtracts[1]": "failed"}
        assert first.outcomes("OldSetupTest") == {"": "failed"}

    def test_a_failure_has_its_type_its_frames_and_the_line_that_threw(self, first):
        test = first.tests["JupiterTest::divides"]

        assert test.exception == "ArithmeticException"
        assert [(frame.line, frame.name) for frame in test.traceback] == [
            (line_of(JUPITER_TESTS, "void divides"), "divides"),
            (line_of(CALC, "getAsInt"), "divide"),
            (line_of(CALC, "a / b"), "divide"),
        ]
        assert first.ran("JupiterTest::divides", "a / b")

    def test_each_line_goes_to_the_test_that_ran_it(self, first):
        assert first.ran("SetupTest", "b - a")
        assert first.ran("OldSetupTest", "b - a")
        assert first.ran("JupiterTest::argLine", "minus")  # In the set-up of its class.
        assert first.ran("JupiterTest::abandoned", "turns++")
        assert not first.ran("JupiterTest::argLine", "turns++")
        for id, own, other in (("adds", "a + b", "b - a"), ("subtracts", "b - a", "a + b")):
            assert first.ran(f"ParallelTest::{id}", own)
            assert first.ran(f"ParallelTest::{id}", "minus")
            assert not first.ran(f"ParallelTest::{id}", other)

    def test_a_static_initializer_belongs_to_no_test(self, first):
        assert line_of(CALC, "{1, 2}") in first.trace.import_lines.by_path()[f"core/{CALC_PATH}"]
        assert not any(first.ran(id, "{1, 2}") for id in first.tests)

    def test_no_value_is_in_a_trace(self, first, shop):
        for path in first.recording.files:
            text = gzip.decompress(path.read_bytes()).decode()
            assert TOKEN not in text
            assert str(shop.path) not in text

    def test_coverage_is_as_in_a_plain_run(self, first, shop):
        report = shop.path / "core/target/site/jacoco/jacoco.csv"
        recorded = report.read_text()
        (shop.path / "core/target/jacoco.exec").unlink()

        subprocess.run([*MAVEN, "test", "-pl", "core"], cwd=shop.path, capture_output=True, check=True)

        assert report.read_text() == recorded

    def test_cases_and_set_up_are_selected_in_a_copy(self, first, shop, tmp_path):
        copy = Repo(shutil.copytree(shop.path, tmp_path / "copy"))
        copy.write({f"core/{CALC_PATH}": FIXED})
        expected = {
            "JupiterTest::Inner::subtracts": "passed",
            "JupiterTest::shortWord[1]": "failed",
            "SetupTest": "passed",
            "CasesTest::subtracts[1]": "passed",
            "OldSetupTest": "passed",
        }

        again = run_in_copy(first, shop, copy, [first.tests[id].id for id in expected])

        assert again.outcomes() == expected

    def test_failures_in_two_modules_can_be_reproduced(self, first, shop):
        tests = [
            first.tests[id]
            for id in ("JupiterTest::Inner::subtracts", "CasesTest::subtracts[1]", "SetupTest")
        ]
        command = reproduce_command([FailedTest(test.runner, test.folder, test.id) for test in tests])

        again = run(Repo(shop.path), ["sh", "-c", f"{command} -Dmaven.test.failure.ignore"], job="again")

        assert set(again.tests) == {
            "JupiterTest::Inner::subtracts",
            "CasesTest::subtracts[0]",
            "CasesTest::subtracts[1]",
            "SetupTest",
        }


def test_a_test_that_ends_the_jvm_is_unfinished_and_keeps_its_lines(repo):
    tests = """package shop;
    @org.junit.FixMethodOrder(org.junit.runners.MethodSorters.NAME_ASCENDING)
    public class CalcTest {
        @org.junit.Test public void adds() { Calc.add(1, 1); }
        @org.junit.Test public void crashes() { Calc.subtract(1, 1); Runtime.getRuntime().halt(9); }
    }"""
    repo.commit("Start", {"pom.xml": pom("shop", "junit:junit:4.12"), CALC_PATH: CALC, CALC_TEST_PATH: tests})

    crashed = run(repo, ["mvn", "-B", "-q", "test"])

    assert crashed.outcomes("CalcTest::") == {"adds": "passed", "crashes": "unfinished"}
    assert crashed.ran("CalcTest::crashes", "b - a")
    assert not crashed.ran("CalcTest::crashes", "a + b")
    assert crashed.trace.is_partial


def test_a_test_that_hangs_keeps_its_lines_when_the_jvm_is_killed(repo):
    tests = """package shop;
    public class CalcTest {
        @org.junit.Test public void hangs() throws Exception {
            String kill = "sleep 2; kill -9 " + ProcessHandle.current().pid();
            new ProcessBuilder("sh", "-c", kill).start();
            Calc.spin();
        }
    }"""
    repo.commit("Start", {"pom.xml": pom("shop", JUNIT_4), CALC_PATH: CALC, CALC_TEST_PATH: tests})

    killed = run(repo, ["mvn", "-B", "-q", "test"])

    assert killed.outcomes() == {"CalcTest::hangs": "unfinished"}
    assert killed.ran("CalcTest::hangs", "turns++")


def test_another_framework_runs_unrecorded_with_one_warning(repo, tmp_path):
    tests = "package shop; public class CalcTest { @org.testng.annotations.Test public void adds() {} }"
    repo.commit("Start", {"pom.xml": pom("shop", "org.testng:testng:7.10.2"), CALC_TEST_PATH: tests})

    recording = record(["mvn", "-B", "-q", "test"], tmp_path / "traces", RunOptions(folder=repo.path))

    assert (recording.exit_code, recording.files) == (0, [])
    (warning,) = recording.warnings
    assert "TestNG" in warning
    assert "kcojit import" in warning


def test_the_agent_is_built_on_first_use(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "new cache"))
    repo.commit("Start", {"pom.xml": "", "Calc.java": "class Calc { int a = b; }"})

    compiled = run(repo, ["javac", "Calc.java"])

    assert compiled.outcomes() == {"Calc.java": "failed"}
    assert list(Path(tmp_path / "new cache").glob("kcojit/java/*/agent.jar"))
