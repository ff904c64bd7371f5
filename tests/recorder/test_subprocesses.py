"""The processes that a test starts are recorded, and cannot tell."""

CLI = """\
    import sys, threading
    import calc

    thread = threading.Thread(target=calc.subtract, args=(1, 2))
    thread.start()
    thread.join()
"""


def test_python_processes_are_credited_to_their_test(suite):
    starting = """
        import asyncio, os, shlex, subprocess, sys
        import pytest
        import calc

        def test_script(): subprocess.run([sys.executable, "-W", "ignore", "src/cli.py"], check=True)
        def test_own_environment(): subprocess.run([sys.executable, "-m", "cli"], env={b"PYTHONPATH": "src"})
        def test_shell(): subprocess.run(shlex.join([sys.executable, "cli.py"]), shell=True, cwd="src")

        def test_entry_point(tmp_path):
            (tmp_path / "tool").write_text(f"#!{sys.executable}\\nimport cli")
            (tmp_path / "tool").chmod(0o755)
            subprocess.run("tool", env={"PATH": f"nowhere:{tmp_path}", "PYTHONPATH": "src"})

        def test_grandchild():
            code = "import subprocess, sys; subprocess.run([sys.executable, 'src/cli.py'])"
            subprocess.run([sys.executable, "-c", code])

        def test_asyncio():
            async def start():
                await (await asyncio.create_subprocess_exec(sys.executable, "src/cli.py")).wait()
            asyncio.run(start())

        def test_killed():
            subprocess.run([sys.executable, "-c", "import cli, os; os.kill(os.getpid(), 9)"], cwd="src")

        def test_fork():
            if not os.fork():
                os._exit(calc.subtract(1, 1))
            os.wait()

        @pytest.mark.parametrize("method", ["spawn", "fork", "forkserver"])
        def test_pool(method):
            import multiprocessing
            with multiprocessing.get_context(method).Pool(1) as pool:
                assert pool.apply(calc.subtract, (1, 1)) == 0

        def test_nothing(): pass
    """
    suite.write({"src/cli.py": CLI, "tests/test_calc.py": starting})

    assert suite.record().code == 0

    ran = {test.id.partition("::")[2]: test.lines.by_path().get("src/calc.py") for test in suite.trace.tests}
    assert ran.pop("test_nothing") is None
    # Not the definitions, which pytest had already run before any test.
    assert ran == {name: {5, 13} for name in ran}
    assert len(ran) == 11
    assert suite.lines("test_script", "src/cli.py") == {1, 2, 4, 5, 6}


def test_a_process_finds_everything_as_it_would_have_been(suite):
    probe = """
        import os, sys
        print(sorted(os.environ.items()), sys.path, sorted(sys.modules), sorted(sys.path_importer_cache))
        print(getattr(sys.modules.get("sitecustomize"), "OWNER", None))
    """
    curious = """
        import os, subprocess, sys
        from unittest import mock
        import pytest

        def show(*command, **options):
            done = subprocess.run(*command, capture_output=True, text=True, **options)
            print("saw", done.returncode, repr(done.stdout), repr(done.stderr))

        def test_probes():
            for path in ("", "own", "broken:own"):
                show([sys.executable, "-B", "probe.py"], env={"PYTHONPATH": path})
            for option in ("-B", "-I", "-sE", "-S"):
                show([sys.executable, "-Wignore", option, "probe.py"], env={})
            os.putenv("UNSEEN", "by os.environ")
            show([sys.executable, "-c", "import os; print(os.getenv('UNSEEN'), os.getenv('PYTHONPATH'))"])
            show(["printenv", "PYTHONPATH"])
            show(f"{sys.executable} -V && echo $PYTHONPATH", shell=True)

        def test_errors_and_mocks():
            with pytest.raises(FileNotFoundError): subprocess.run(["no-such-python"])
            with pytest.raises(TypeError): subprocess.run([sys.executable], env={"A": 1})
            with mock.patch("os.open") as opened, mock.patch("os.putenv") as put:
                subprocess.run([sys.executable, "-V"], check=True)
            assert not opened.called and not put.called
    """
    suite.write({"probe.py": probe, "tests/test_calc.py": curious})
    suite.write({"own/sitecustomize.py": "OWNER = 'user'", "broken/sitecustomize.py": "import missing"})

    plain, traced = suite.run_plainly("-s"), suite.record("-s")

    assert traced.out.splitlines()[:-1] == plain.stdout.splitlines()[:-1]
    assert (traced.code, traced.err, traced.out.count("saw 0")) == (0, "", 9)
    assert "\\nuser\\n" in traced.out
