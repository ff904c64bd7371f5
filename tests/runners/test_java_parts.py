"""The parts of the Java runner that need no JDK."""

import os
import sys
from pathlib import Path

import pytest

from kcojit.runners.java import toolchain
from kcojit.runners.java.names import ExactName
from kcojit.runners.java.outline import methods_in
from kcojit.runners.java.runner import JavaRunner
from kcojit.runners.launch import RunOptions, record
from kcojit.runners.protocol import Invocation, SeenTest, Selection
from kcojit.runners.reproduce import FailedTest, reproduce_command
from kcojit.traces.working_dir import WorkingDir

from support import Repo

SOURCE = '''\
package shop;

@Table(columns = {"a", "b"}, type = Cart.class)
public class Cart<T> {
    static final Reader EMPTY = new Reader() {
        @Override public int read() { return '}'; }
    };
    static final Runnable NOTHING = () -> {
    };
    int[] sizes = {1, 2};
    static { if (true) { load(); } }

    /** A brace in a comment: { */
    @SuppressWarnings({"unchecked"})
    public <R> List<R> map(
            @Named("(") Function<T, R> function) throws IOException, Error {
        String text = "\\\\" + """
            class Hidden { void no() {
            """;
        for (int i = 0; i < 2; i++) { each(item -> { use(item); }); }
        return sorted(new Comparator<List<R>>() {
            public int compare(R a, R b) { return 0; }
        });
    }

    Cart() {}

    enum State {
        OPEN { void close() {} },
        SHUT(1) {
            void close() {}
        };
        State(int code) {}
    }

    record Line(int count) {
        Line { check(count); }
    }

    interface Priced { int price(); default int tax() { return 0; } }
}
'''


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_methods_have_their_names_and_lines_from_the_source(line_end):
    assert methods_in(SOURCE.replace("\n", line_end)) == [
        ("Cart.EMPTY.read", 6, 6),
        ("Cart.NOTHING", 8, 9),
        ("Cart.map", 15, 24),
        ("Cart.map.compare", 22, 22),
        ("Cart.Cart", 26, 26),
        ("Cart.State.OPEN.close", 29, 29),
        ("Cart.State.SHUT.close", 31, 31),
        ("Cart.State.State", 33, 33),
        ("Cart.Line.Line", 37, 37),
        ("Cart.Priced.tax", 40, 40),
    ]


@pytest.mark.parametrize(
    ("command", "files", "expected"),
    [
        (["./mvnw", "test"], {}, True),
        (["sh", "-c", "cd api && gradle check"], {}, True),
        (["make", "test"], {"Makefile": "test:\n\tcd api && ./mvnw verify\n"}, True),
        (["bash", "test.sh"], {"test.sh": "mvn test"}, True),
        (["make", "test"], {"pom.xml": ""}, True),
        (["make", "test"], {"Makefile": "test:\n\tpytest tests/gradle/ test_mvn.py\n"}, False),
        (["pytest", "-k", "gradle"], {"pom.xml": ""}, False),
    ],
)
def test_only_a_command_that_may_start_a_java_build_is_recognised(repo, command, files, expected):
    repo.write(files)

    assert JavaRunner().recognises(command, WorkingDir.at(repo.path)) == expected


def rerun_of(
    runner, command, class_name="shop.CartTest", *, root=Path("/root"), copy=Path("/copy"), modules=()
):
    tests = {"id": SeenTest(str(ExactName(class_name, "adds", "", ":app:test")), True)}
    invocation = Invocation(runner, command.split(), root, {}, tests, modules)
    return JavaRunner().select(invocation, Selection("only", ["id"], tests), root, copy).command


@pytest.mark.parametrize(
    ("goals", "class_name", "expected"),
    [
        ("clean install", "CartTest", ["package"]),
        ("deploy", "CartIT", ["verify"]),
        ("test install:install release:perform site-deploy", "CartTest", ["test"]),
        ("", "CartTest", ["test"]),
        ("jacoco:prepare-agent test jacoco:report", "CartTest", ["jacoco:prepare-agent", "test"]),
    ],
)
def test_a_rerun_with_maven_installs_and_deploys_nothing(goals, class_name, expected):
    command = rerun_of("mvn", f"mvn {goals}", class_name)

    assert [word for word in command[1:] if not word.startswith("-")] == expected
    assert {"-Dmaven.install.skip=true", "-Dmaven.deploy.skip=true"} <= set(command)


def test_a_rerun_with_maven_keeps_the_options_but_not_the_filter_or_the_log():
    command = rerun_of("mvn", "mvn -P install -D test=A -Dtest=B -l out.log -f /root/pom.xml -pl core test")

    assert command[:8] == ["mvn", "-P", "install", "-f", "/copy/pom.xml", "-pl", "core", "--also-make"]


def test_a_rerun_with_gradle_runs_only_the_task_of_the_test():
    command = rerun_of("gradle", "gradle clean test --tests Other publish --scan -Pfast --offline -p api")

    assert command == ["gradle", "-Pfast", "--offline", "-p", "api", "--continue", ":app:test"]


def test_a_rerun_sees_no_stale_resource_and_never_builds_in_the_checkout(repo, tmp_path):
    repo.write({"src/main/resources/new.txt": "", "big/target/kept": ""})
    copy = Repo(tmp_path / "copy")
    copy.write({"pom.xml": "", "target/classes/new.txt": "", "target/classes/A.class": "", "big/pom.xml": ""})
    (copy.path / "big/target").symlink_to(repo.path / "big/target")

    rerun_of("mvn", "mvn test", root=repo.path, copy=copy.path, modules=[".", "big"])

    assert os.listdir(copy.path / "target/classes") == ["A.class"]  # noqa: PTH208
    assert not (copy.path / "big/target").exists()
    assert (repo.path / "big/target/kept").exists()


@pytest.mark.parametrize(
    ("runner", "id", "expected"),
    [
        ("mvnw", "src/test/java/ATest.java::ATest::Inner::adds", "./mvnw test '-Dtest=ATest$Inner#adds'"),
        ("mvn", "src/test/java/ATest.java::ATest::adds*[0]", "mvn test -Dtest=ATest"),
        ("mvn", "core/src/main/java/A.java", "mvn test-compile -pl core -am"),
        ("gradlew", "app/src/test/java/ATest.java::ATest::adds", "./gradlew -p app test --tests ATest.adds"),
        ("mvn", "src/test/java/ATest.java::%regex[.*]::adds", None),
    ],
)
def test_the_command_that_reproduces_a_failure(runner, id, expected):
    assert reproduce_command([FailedTest(runner, ".", id)]) == expected


def test_a_library_with_the_wrong_checksum_is_never_used(repo, tmp_path):
    jar = f"org/ow2/asm/asm/{toolchain.ASM_VERSION}/asm-{toolchain.ASM_VERSION}.jar"
    maven = f"""#!{sys.executable}
import pathlib, sys
if "validate" not in sys.argv:
    sys.exit(7)
jar = pathlib.Path(sys.argv[3]).parent / "{jar}"
jar.parent.mkdir(parents=True)
jar.write_text("changed")
"""
    repo.write({"A.java": "", "bin/mvn": maven, "bin/javac": ""})
    for program in (repo.path / "bin").iterdir():
        program.chmod(0o755)
    environment = {"PATH": str(repo.path / "bin"), "XDG_CACHE_HOME": str(tmp_path)}

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(tmp_path))
        recording = record(["mvn"], tmp_path / "out", RunOptions(folder=repo.path, environment=environment))

    assert recording.exit_code == 7
    (warning,) = recording.warnings
    assert "wrong checksum" in warning


def test_the_library_is_downloaded_with_the_settings_that_a_script_names(repo, tmp_path, monkeypatch):
    script = 'test -s A.java\nmvn --settings "$FOLDER/mirror.xml" test\n'
    maven = '#!/bin/sh\necho "$@" >> calls\n'
    repo.write({"A.java": "", "test.sh": script, "ci/mirror.xml": "", "bin/mvn": maven, "bin/javac": ""})
    for program in (repo.path / "bin").iterdir():
        program.chmod(0o755)
    monkeypatch.setenv("HOME", str(tmp_path))
    environment = {"PATH": str(repo.path / "bin"), "XDG_CACHE_HOME": str(tmp_path), "FOLDER": "ci"}

    record(
        ["/bin/sh", "-f", "-u", "test.sh"],
        tmp_path / "out",
        RunOptions(folder=repo.path, environment=environment),
    )

    download, _ = (repo.path / "calls").read_text().splitlines()
    assert download.endswith(" validate --settings ci/mirror.xml")
