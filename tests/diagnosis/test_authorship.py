from kcojit.diagnosis.authorship import attribute
from kcojit.git.diffs import Edit


def adds(above, *lines):
    return Edit(0, [], above, [line.encode() for line in lines])


def test_a_line_belongs_to_the_last_commit_that_wrote_it_under_any_name():
    commits = [{"old.py": [adds(0, "a", "b")]}, {"old.py": [adds(1, "c")]}, {"new.py": []}]

    assert attribute({"new.py": [adds(9, "a", "c", "merged")]}, commits) == [
        {"new.py": {10}},
        {"new.py": {11}},
        {},
    ]


def test_a_common_line_goes_with_its_surroundings():
    first, second = adds(0, "def f():", "  pass"), adds(5, "def g():", "  pass")

    shares = attribute({"a.py": [first, second]}, [{"a.py": [first]}, {"a.py": [second]}])

    assert shares == [{"a.py": {1, 2}}, {"a.py": {6, 7}}]


def test_a_deletion_belongs_to_the_commit_that_made_it():
    deletion = Edit(3, [b"check()"], 3, [])

    assert attribute({"a.py": [deletion]}, [{"a.py": [deletion]}, {}]) == [{"a.py": {3, 4}}, {}]
