"""No name that a value made reaches a trace."""

import shutil

GENERATING = """
    import os, pathlib, types, unittest
    from library import Inherited

    TOKEN = os.environ["TOKEN"]

    class Cases(unittest.TestCase): pass

    for number in range(2):
        setattr(Cases, f"test_login_{TOKEN}_{number}", lambda self: None)
        globals()[f"TestUser_{TOKEN}_{number}"] = type("Made", (), {"test_name": lambda self: None})

    class TestMine(Inherited): pass

    def test_exception():
        def fail(): raise type(f"Refused{TOKEN}", (KeyError,), {})
        types.FunctionType(fail.__code__.replace(co_name=f"fail_{TOKEN}"), globals())()

    def test_module():
        pathlib.Path(f"src/made_{TOKEN}.py").write_text("1 / 0")
        __import__("importlib").invalidate_caches()
        __import__(f"made_{TOKEN}")
"""
CONFTEST = """
    import os, pathlib, sys

    sys.path.append(os.environ["LIBRARY"])
    token = os.environ["TOKEN"]
    pathlib.Path(f"tests/test_file_{token}.py").write_text(f"def test_{token}(): pass")
"""


def test_generated_names_are_cut_and_numbered_alike_in_every_selection(suite, monkeypatch, tmp_path_factory):
    library = tmp_path_factory.mktemp("library")
    (library / "library.py").write_text("class Inherited:\n def test_from_library(self): pass")
    monkeypatch.setenv("LIBRARY", str(library))
    monkeypatch.setenv("TOKEN", "hunter2")
    suite.write({"tests/test_calc.py": GENERATING, "tests/conftest.py": CONFTEST})

    suite.record()

    whole = suite.outcomes
    assert "hunter" not in suite.text
    assert len(whole) == 8
    assert whole.keys() >= {
        "tests/test_calc.py::Cases::test_login*[0]",
        "tests/test_calc.py::Cases::test_login*[1]",
        "tests/test_calc.py::TestUser*[1]::test_name",
        "tests/test_calc.py::TestMine::test_from_library",
    }
    assert suite.test("test_exception").exception == "KeyError"

    shutil.rmtree(suite.folder / "kcojit-traces")
    (suite.folder / "src/made_hunter2.py").unlink()
    suite.record("-k", "hunter2_1 or test_file")

    assert "hunter" not in suite.text
    assert len(suite.outcomes) == 3
    assert suite.outcomes.keys() <= {id for id in whole if "*[1]" in id or "test_file" in id}
