"""A failing test as the result shows it, with what the diff has to do with it."""

from collections.abc import Set

import numpy as np

from kcojit.diagnosis.layout import Layout
from kcojit.diagnosis.result import Failure
from kcojit.diagnosis.spectrum import Spectrum
from kcojit.git.patches import Changes
from kcojit.traces.trace import MODULE, Function, Run


def describe(test: Run, layout: Layout, spectrum: Spectrum, changes: Changes, unknown: Set[str]) -> Failure:
    """`unknown` are the changed files whose changed lines are not known."""
    keys = spectrum.keys_of(test)
    functions = layout.function_of(keys)
    # A function is changed as a whole, but the lines of a module have little to do with each other.
    in_changed = np.isin(functions, spectrum.changed_functions) & ~layout.is_module[functions]
    touched = keys[in_changed | np.isin(keys, spectrum.changed)]

    ran_change: bool | None = len(spectrum.source_among(touched)) > 0
    if not ran_change and not unknown.isdisjoint(test.lines.paths):
        ran_change = None

    home = test.id.partition("::")[0]
    if home in test.lines.paths:
        changed = [layout.functions[number] for number in np.unique(layout.function_of(touched))]
        is_changed = any(_is_body_of(test, function) for function in changed)
    else:  # Its own lines were not recorded, so a change anywhere in its file may be to the test.
        is_changed = home in changes

    return Failure(
        id=test.id,
        exception=test.exception,
        place=(test.traceback[-1].path, test.traceback[-1].line) if test.traceback else None,
        folder=test.folder,
        ran_change=ran_change,
        is_changed=is_changed,
    )


def _is_body_of(test: Run, function: Function) -> bool:
    """Whether a function that the test ran is the test itself, and not a fixture or a helper."""
    path, *names = test.id.split("::")
    if function.name == MODULE or not path.endswith(".py"):
        return function.path == path
    if not names:
        return False
    # By its last name alone, since the test may be inherited from a class in another file.
    own_name = function.name.partition(".<locals>")[0].rpartition(".")[2]
    test_name = names[-1].partition("[")[0]
    if test_name.endswith("*"):  # A library added a value to the name.
        return test_name.startswith(own_name)
    return test_name == own_name
