"""The sentences that say what the experiments showed. They state only what was seen."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from kcojit.diagnosis.result import Failure
from kcojit.experiments.conclusion import Conclusion, Place, Reason, TestVerdict, Verdict
from kcojit.experiments.mutations import RULES
from kcojit.experiments.ranking import CheckedDiagnosis
from kcojit.report.diagnosis_words import Name, is_compile_error, quoted
from kcojit.traces.reruns import NoteKind
from kcojit.traces.trace import MODULE
from kcojit.wording import count, line_range, name_few

MAX_NAMED_PATHS = 3

NO_FAILED_TEST = "The command failed, but no test did. Its output should say why."
NO_RECORDED_TEST = "The command failed, and no test result was recorded, so there is nothing to explain."
FIRST_BAD_COMMIT = "First failing commit, by experiment"

_ORDER: tuple[Verdict, ...] = ("confirmed", "caused_by_change", "suspected", "already_failing", "unreliable")
_SENTENCES: dict[Reason, str] = {
    "undone": "Undoing the change to {places} makes {tests} pass.",
    "passes_on_base": "Undoing the whole change makes {tests} pass, but no small part of it was isolated.",
    "only_test_undone": "Only undoing the change to the tests themselves makes {tests} pass.",
    "fails_on_base": "{tests} failed on {base} too, without this change.",
    "chance": "{tests} both passed and failed on the same code, and also failed without this change.",
    "order": "{tests} passed alone, and failed after other tests even without this change.",
    "not_reproduced": "{tests} passed in every rerun.",
    "chance_with_change": "{tests} failed only sometimes, and never without this change.",
    "new_test": "{tests} came with this change, and did not pass with the rest of it undone.",
    "other_error_on_base": "{tests} failed on {base} too, but with another error.",
    "other_error_in_copy": "{tests} failed with another error in the scratch copy, so nothing was confirmed.",
    "base_not_restored": "{tests} failed with the change undone too, but that may not restore {base}.",
    "undecided": "No experiment decided why {tests} failed.",
}
_HINTS: dict[Reason, str] = {
    "undone": "Either that change is wrong, or the tests or other code are out of date.",
    "passes_on_base": "Either the change is wrong, or the tests are out of date.",
    "only_test_undone": "Either the tests are now wrong, or they expose an older fault.",
    "chance": "That is a sign of a flaky test.",
    "order": "Look for state that an earlier test leaves behind.",
    "not_reproduced": "The failure may depend on chance, on timing or on being recorded.",
    "chance_with_change": "The change may have added a race or a random input.",
    "new_test": "Either the tests or the code that they run may be wrong.",
    "other_error_in_copy": "The tests may depend on the checkout's location.",
}
# These follow "... does not compile."
_COMPILE_SENTENCES: dict[Reason, str] = {
    "undone": "Undoing the change to {places} fixes that.",
    "passes_on_base": "Undoing the whole change fixes that, but no small part of it was isolated.",
    "only_test_undone": "Only undoing the change to the tests themselves fixes that.",
    "fails_on_base": "That is so on {base} too, without this change.",
    "not_reproduced": "No rerun repeated that.",
    "new_test": "That code came with this change.",
}
_COMPILE_UNDECIDED = "No experiment decided why."
_COMPILE_HINT = "Either that change is wrong, or other code must change with it."
_IN_CONTEXT = "The failure appears only after other tests have run."
_NOTES: dict[NoteKind, str] = {
    "no_repository": "No experiment could run without a git repository and a base to compare with.",
    "no_change": "No experiment could run, since nothing differs from {base}.",
    "dependencies": "The change touches dependency files{paths}. Undoing it leaves the installed packages.",
    "build_inputs": "The tests use built files{paths}, and the experiments did not build them again.",
    "not_the_copy": "The reruns did not use the scratch copy's files{paths}, so undoing proves nothing.",
    "cannot_rerun": "The tests could not be run again in a scratch copy.",
    "budget": "The time for experiments ran out. A larger budget may decide more.",
    "interrupted": "The experiments were interrupted.",
}


class Statement(NamedTuple):
    """What the experiments showed, and the failures for which they showed it."""

    verdict: Verdict
    sentence: str
    hint: str  # It may be empty.
    failures: Sequence[Failure]
    places: Sequence[Place]

    @property
    def clears_change(self) -> bool:
        return self.verdict in ("already_failing", "unreliable")


def statements(checked: CheckedDiagnosis, name: Name = quoted, *, others: int = 0) -> list[Statement]:
    """Return the statements, with the run's verdict first. There are none if no test was run again.

    `others` counts the failures that were left out of the diagnosis.
    """
    conclusion = checked.conclusion
    if not conclusion.runs:
        return []
    tests: defaultdict[TestVerdict, list[Failure]] = defaultdict(list)
    files: defaultdict[TestVerdict, list[Failure]] = defaultdict(list)
    for failure in checked.failures:
        groups = files if is_compile_error(failure) else tests
        groups[conclusion.of(failure.id)].append(failure)

    base = _base(conclusion, name)
    total = sum(map(len, tests.values())) + others
    found = []
    for result, failures in files.items():
        found.append(_about_compile_errors(result, failures, base, name))
    for result, failures in tests.items():
        found.append(_about_tests(result, failures, total, base, name))
    return sorted(found, key=lambda statement: (_ORDER.index(statement.verdict), -len(statement.failures)))


def needs_ranking(checked: CheckedDiagnosis) -> bool:
    """Return whether the ranking of functions is still the best answer."""
    return checked.verdict in ("caused_by_change", "suspected")


def basis(conclusion: Conclusion, name: Name = quoted) -> str:
    return f"The verdict rests on {count(conclusion.runs, 'rerun')}, against {_base(conclusion, name)}."


def notes(conclusion: Conclusion, name: Name = quoted) -> list[str]:
    """Return a sentence on a mutation that worked, and one on each limit of the experiments."""
    sentences = []
    mutation = conclusion.mutation
    if mutation:
        # A later release may have written the trace.
        edit = RULES[mutation.rule].description if mutation.rule in RULES else "a small edit"
        place = name(f"{mutation.path}:{mutation.line}")
        sentences.append(f"In an experiment, {edit} at {place} made the failing tests that were tried pass.")

    paths_by_kind: dict[NoteKind, list[str]] = {}
    for note in conclusion.notes:  # Each job has its own.
        paths_by_kind.setdefault(note.kind, []).extend(note.paths)
    for kind, paths in paths_by_kind.items():
        named = name_few([name(path) for path in dict.fromkeys(paths)], MAX_NAMED_PATHS)
        if named:
            named = f" ({named})"
        sentences.append(_NOTES[kind].format(paths=named, base=_base(conclusion, name)))
    return sentences


def first_bad_subject(checked: CheckedDiagnosis) -> str:
    """Return the subject of the first failing commit, or an empty string if it is not known."""
    for commit in checked.diagnosis.suspect_commits:
        if commit.id == checked.conclusion.first_bad_commit:
            return commit.subject
    return ""


def lines_of(place: Place) -> str:
    """Return 'shop/cart.py:12-15'."""
    return f"{place.path}:{line_range(place.first, place.last)}"


def _about_tests(
    result: TestVerdict, failures: list[Failure], total: int, base: str, name: Name
) -> Statement:
    tests = f"{len(failures):,} of {count(total, 'failing test')}"
    sentence = _SENTENCES[result.reason].format(tests=tests, places=_places(result, name), base=base)
    hints = [_HINTS.get(result.reason, "")]
    if result.in_context and result.verdict != "suspected":
        hints.append(_IN_CONTEXT)
    return Statement(result.verdict, sentence, " ".join(hints).strip(), failures, result.places)


def _about_compile_errors(result: TestVerdict, failures: list[Failure], base: str, name: Name) -> Statement:
    errors = []
    for failure in failures:
        if failure.place:
            path, line = failure.place
            errors.append(name(f"{path}:{line}"))
        else:
            errors.append(name(failure.id))
    verb = "does" if len(errors) == 1 else "do"
    template = _COMPILE_SENTENCES.get(result.reason, _COMPILE_UNDECIDED)
    outcome = template.format(places=_places(result, name), base=base)
    sentence = f"{name_few(errors, MAX_NAMED_PATHS)} {verb} not compile. {outcome}"
    hint = _COMPILE_HINT if result.reason == "undone" else ""
    return Statement(result.verdict, sentence, hint, failures, result.places)


def _base(conclusion: Conclusion, name: Name) -> str:
    if conclusion.base_name == "HEAD":
        return "the last commit"
    return name(conclusion.base_name) if conclusion.base_name else "the base"


def _places(result: TestVerdict, name: Name) -> str:
    return _join([_place(place, name) for place in result.places])


def _place(place: Place, name: Name) -> str:
    return name(place.path if place.name == MODULE else place.name)


def _join(items: Sequence[str]) -> str:
    if len(items) < 2:
        return "".join(items)
    return f"{', '.join(items[:-1])} and {items[-1]}"
