"""A diagnosis together with what its experiments showed, and the ranking that follows from both."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, replace

from kcojit.diagnosis.result import Cause, Diagnosis, Explanation, Failure, Suspect, TestCounts
from kcojit.experiments.conclusion import Conclusion, Place, Verdict, conclude, overall_verdict
from kcojit.traces.trace import Trace

# How an experiment multiplies a suspect's odds. Undoing cannot tell a faulty change from unchanged code that
# should have changed with it, so unchanged code keeps some.
ODDS_IF_OTHER_CHANGE = 0.02
ODDS_IF_UNCHANGED = 0.25
ODDS_IF_MUTATION_PASSES = 10
# In benchmarks/red_prs, the fault is outside the confirmed places in about one case of six.
MAX_CONFIRMED_PROBABILITY = 0.85
MIN_CHANGE_PROBABILITY = 0.1  # That the ranking is taken to have given the change as a whole.

_NOT_THIS_CHANGE = ("already_failing", "unreliable")


@dataclass(frozen=True)
class CheckedDiagnosis:
    diagnosis: Diagnosis  # It lists every failure, but ranks suspects only for those that were not cleared.
    conclusion: Conclusion

    @property
    def failures(self) -> tuple[Failure, ...]:
        return *self.diagnosis.failures, *self.diagnosis.unexplained

    @property
    def verdict(self) -> Verdict:
        verdicts = [self.conclusion.of(failure.id).verdict for failure in self.failures]
        if not verdicts and self.diagnosis.unfinished:
            return "suspected"
        return overall_verdict(verdicts)


def check(trace: Trace, diagnose: Callable[[Trace], Diagnosis]) -> CheckedDiagnosis:
    """Diagnose a trace in the light of the experiments that it holds, if any."""
    conclusion = conclude(trace.experiments)
    red = {test.id for test in trace.failures}
    results = {id: result for id, result in conclusion.tests.items() if id in red}
    conclusion = replace(conclusion, tests=results)

    decided = {id for id, result in results.items() if result.verdict != "suspected"}
    cleared = {id for id in decided if results[id].verdict in _NOT_THIS_CHANGE}
    diagnosis = whole = diagnose(_with_hangs_as_failures(trace, decided))
    if cleared:
        others = replace(trace, tests=[test for test in trace.tests if test.id not in cleared])
        diagnosis = diagnose(_with_hangs_as_failures(others, decided))

    # A failure that an experiment decided is explained, even if it ran no source.
    failures = {failure.id: failure for failure in (*diagnosis.failures, *whole.failures)}
    failures |= {failure.id: failure for failure in whole.unexplained if failure.id in decided}
    diagnosis = replace(
        diagnosis,
        failures=tuple(failures.values()),
        unexplained=tuple(failure for failure in whole.unexplained if failure.id not in failures),
        unfinished=tuple(test.id for test in trace.tests if test.outcome == "unfinished"),
    )
    return CheckedDiagnosis(_with_commit(_reranked(diagnosis, conclusion), conclusion), conclusion)


def _with_hangs_as_failures(trace: Trace, decided: set[str]) -> Trace:
    """The reruns show that these tests really hang, and were not just running when the run was stopped."""
    hangs = trace.ids_with("unfinished") & decided
    return replace(
        trace, tests=[replace(test, outcome="failed") if test.id in hangs else test for test in trace.tests]
    )


def _reranked(diagnosis: Diagnosis, conclusion: Conclusion) -> Diagnosis:
    if conclusion.causes:
        return _with_confirmed(diagnosis, conclusion)
    if any(result.verdict == "caused_by_change" for result in conclusion.tests.values()):
        diagnosis = _with_change_as_cause(diagnosis)
    mutation = conclusion.mutation
    if mutation is None:
        return diagnosis

    def weigh(suspects: Sequence[Suspect], name: str) -> tuple[Suspect, ...]:
        weighed = []
        for suspect in suspects:
            if (suspect.path, suspect.name) == (mutation.path, name):
                probability = max(suspect.probability, MIN_CHANGE_PROBABILITY) * ODDS_IF_MUTATION_PASSES
                suspect = replace(suspect, probability=probability, lines=(mutation.line,))
            weighed.append(suspect)
        return _scaled(weighed, _rest_of(suspects))

    functions = weigh(diagnosis.functions, mutation.function)
    in_source = max(diagnosis.in_source, 1 - _rest_of(functions))
    return replace(diagnosis, functions=functions, files=weigh(diagnosis.files, ""), in_source=in_source)


def _with_change_as_cause(diagnosis: Diagnosis) -> Diagnosis:
    """Share out the probability that was left for causes outside the change."""
    rest = 1 - (diagnosis.not_this_change or 0)
    if rest in (0, 1):
        return diagnosis

    def scale(suspects: Sequence[Suspect]) -> tuple[Suspect, ...]:
        return tuple(replace(each, probability=min(each.probability / rest, 1)) for each in suspects)

    return replace(
        diagnosis,
        functions=scale(diagnosis.functions),
        files=scale(diagnosis.files),
        in_source=min(diagnosis.in_source / rest, 1),
        not_this_change=0,
    )


def _with_confirmed(diagnosis: Diagnosis, conclusion: Conclusion) -> Diagnosis:
    stale = {(use.path, name) for use in diagnosis.stale_uses for name in (use.function, "")}
    functions = _favour(diagnosis.functions, conclusion.confirmed, stale)
    files = _favour(diagnosis.files, [place._replace(name="") for place in conclusion.confirmed], stale)
    causes = []
    for cause in conclusion.causes:
        places = {place[:2] for place in cause.places}
        suspect = next(each for each in functions if (each.path, each.name) in places)
        causes.append(Cause(suspect, tuple(each for each in diagnosis.failures if each.id in cause.tests)))
    return replace(
        diagnosis,
        functions=functions,
        files=files,
        alternative=None,
        causes=tuple(causes),
        faults=len(causes),
        in_source=1,
        not_this_change=0,
        explanations=tuple(Explanation((file.path,), file.probability) for file in files),
    )


def _favour(
    suspects: Sequence[Suspect], places: Sequence[Place], stale: Container[tuple[str, str]]
) -> tuple[Suspect, ...]:
    """Move the probability of the change as a whole onto the confirmed places.

    Suspects that hold a `stale` use keep their odds, since a forgotten caller gives the same experiments.
    """
    confirmed: dict[tuple[str, str], Suspect] = {}
    known = {(suspect.path, suspect.name): suspect for suspect in reversed(suspects)}
    for place in places:
        confirmed.setdefault(place[:2], _suspect_at(place, known.get(place[:2])))
    of_change = max(sum(each.probability for each in suspects if each.changed), MIN_CHANGE_PROBABILITY)
    of_confirmed = sum(each.probability for each in confirmed.values())

    weighed = []
    for suspect in confirmed.values():
        share = suspect.probability / of_confirmed if of_confirmed else 1 / len(confirmed)
        weighed.append(replace(suspect, probability=of_change * share))
    for suspect in suspects:
        key = suspect.path, suspect.name
        if key not in confirmed:
            odds = ODDS_IF_OTHER_CHANGE if suspect.changed else ODDS_IF_UNCHANGED
            if key in stale:
                odds = 1
            weighed.append(replace(suspect, probability=suspect.probability * odds))
    total = sum(each.probability for each in weighed)
    return _scaled(weighed, rest=max(of_change / MAX_CONFIRMED_PROBABILITY - total, 0))


def _suspect_at(place: Place, known: Suspect | None) -> Suspect:
    """A fixture or a data file has no ranking of its own, since no source line of it was traced."""
    if known is None:
        nothing = TestCounts(0, 0)
        known = Suspect(place.path, place.name, place.first, 0, nothing, True, (), nothing, at_import=False)
    inside = tuple(line for line in known.lines if place.first <= line <= place.last)
    return replace(known, changed=True, lines=inside or (place.first,))


def _rest_of(suspects: Sequence[Suspect]) -> float:
    return max(1 - sum(suspect.probability for suspect in suspects), 0)


def _scaled(suspects: Sequence[Suspect], rest: float) -> tuple[Suspect, ...]:
    """Turn weights into probabilities, best first. `rest` is the weight of every cause that is not listed."""
    total = rest + sum(suspect.probability for suspect in suspects)
    scaled = [replace(suspect, probability=suspect.probability / total) for suspect in suspects]
    return tuple(sorted(scaled, key=lambda suspect: -suspect.probability))


def _with_commit(diagnosis: Diagnosis, conclusion: Conclusion) -> Diagnosis:
    """Once experiments have decided something, only they name a commit."""
    if all(result.verdict == "suspected" for result in conclusion.tests.values()):
        return diagnosis
    commits = [
        commit._replace(probability=float(commit.id == conclusion.first_bad_commit))
        for commit in diagnosis.suspect_commits
    ]
    return replace(diagnosis, suspect_commits=tuple(sorted(commits, key=lambda commit: -commit.probability)))
