"""No patch of a suite sees the recorder, or changes what it records."""

from kcojit.recorder.source import checksum

SPYING = """
    import builtins, os, pathlib, sys, types
    import pytest

    MODULES = '''
        ast builtins contextlib dis functools genericpath io json json.encoder os os.path posix stat struct
        threading time traceback warnings zlib
    '''
    getframe, seen = sys._getframe, []

    def spy_on(name, function):
        def spy(*arguments, **options):
            # Pytest's own calls do not count, nor do those of a test that we only stand around.
            frame = getframe(1)
            while frame and not frame.f_globals.get("__name__", "").startswith(("_pytest", "pluggy")):
                if "kcojit_recorder" in frame.f_code.co_filename:
                    seen.append((name, frame.f_code.co_name))
                if frame.f_code.co_name.startswith("test_"):
                    break
                frame = frame.f_back
            return function(*arguments, **options)
        return spy

    @pytest.fixture(scope="session", autouse=True)
    def spies():
        owners = [__import__(name, fromlist=["_"]) for name in MODULES.split()] + [pathlib.Path]
        with pytest.MonkeyPatch.context() as patch:
            for owner in owners:
                for name, value in list(vars(owner).items()):
                    is_function = isinstance(value, (types.FunctionType, types.BuiltinFunctionType))
                    needs_its_caller = name in ("dir", "eval", "exec", "globals", "locals", "vars")
                    if is_function and not name.startswith("_") and not needs_its_caller:
                        patch.setattr(owner, name, spy_on(name, value))
            os.chdir("tests")
            yield
        assert not seen
"""
LATE_IMPORTS = """
    def test_add():
        import calc
        assert calc.add(1, 1) == 2

    def test_subtract():
        import calc
        assert calc.subtract(3, 1) == 2

    def test_last(): pass
"""


def assert_whole(suite):
    trace = suite.trace
    assert sorted(suite.outcomes.values()) == ["failed", "passed", "passed"]
    assert suite.lines("test_subtract") == {5, 13}
    assert trace.files["src/calc.py"] == checksum((suite.folder / "src/calc.py").read_bytes())
    assert "subtract" in {function.name for function in trace.functions}
    assert not trace.is_partial


def test_spies_on_the_whole_standard_library_see_nothing(suite):
    suite.write({"tests/conftest.py": SPYING, "tests/test_calc.py": LATE_IMPORTS})

    done = suite.record()

    assert "1 failed, 2 passed in" in done.out
    assert_whole(suite)


def test_mocks_that_last_the_session_change_nothing(suite):
    lying = """
        import pytest
        from unittest import mock

        @pytest.fixture(scope="session", autouse=True)
        def lies():
            for name, answer in [
                ("pathlib.Path.read_bytes", b""), ("os.path.isfile", False), ("os.getpid", 1),
                ("json.JSONEncoder.iterencode", []), ("zlib.crc32", 0), ("threading.settrace", None),
            ]:
                mock.patch(name, return_value=answer).start()
    """
    suite.write({"tests/conftest.py": lying, "tests/test_calc.py": LATE_IMPORTS})

    suite.record()

    assert_whole(suite)


def test_a_fake_file_system_changes_nothing(suite):
    suite.need("pyfakefs")
    faking = """
        import pytest, calc

        @pytest.fixture(scope="session", autouse=True)
        def fake(fs_session): pass
    """
    suite.write({"tests/conftest.py": faking, "tests/test_calc.py": LATE_IMPORTS})

    suite.record("-pfakefs")

    assert_whole(suite)
