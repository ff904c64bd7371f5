"""Which class defines a Python test. coverage.py's `test_function` contexts are named after that class."""

import ast
import warnings
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from kcojit.traces.importers.cases import python_module
from kcojit.traces.importers.inputs import Case
from kcojit.traces.importers.sources import Sources


class _Class(NamedTuple):
    path: str
    name: str
    bases: tuple[str, ...]  # Dotted, with imported names spelled out.
    methods: frozenset[str]


def shared_methods(cases: Sequence[Case], sources: Sources) -> dict[str, list[Case]]:
    """Return the tests that run each inherited method, by a name such as `tests/base.Mixin.test_add`."""
    classes = _Classes(sources)
    tests = defaultdict(list)
    inherited = set()
    for case in cases:
        module = python_module(case, sources)
        if not module or not module[1]:
            continue
        method = case.name.partition("[")[0]
        own = classes.in_file(module[0]).get(module[1][-1])
        if own and (definer := classes.definer(own, method, set())):
            name = f"{definer.path.removesuffix('.py').removesuffix('/__init__')}.{definer.name}.{method}"
            tests[name].append(case)
            if definer != own:
                inherited.add(name)
    return {name: members for name, members in tests.items() if name in inherited}


class _Classes:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._by_file: dict[str, dict[str, _Class]] = {}
        self._bases: dict[tuple[str, str], _Class | None] = {}

    def in_file(self, path: str) -> dict[str, _Class]:
        if path not in self._by_file:
            self._by_file[path] = _parse(path, self._sources.read(path) or b"")
        return self._by_file[path]

    def definer(self, child: _Class, method: str, seen: set[_Class]) -> _Class | None:
        if method in child.methods:
            return child
        seen.add(child)
        for name in child.bases:
            if (child.path, name) not in self._bases:
                self._bases[child.path, name] = self._find(name, child.path)
            base = self._bases[child.path, name]
            if base and base not in seen and (found := self.definer(base, method, seen)):
                return found
        return None

    def _find(self, dotted: str, user: str) -> _Class | None:
        """Return the class that the file `user` means by this name."""
        module, _, name = dotted.rpartition(".")
        local = self.in_file(user).get(name)
        if local and (not module or module in self.in_file(user)):
            return local
        tail = module.strip(".").replace(".", "/")
        for ending in (f"{tail}.py", f"{tail}/__init__.py"):
            path = self._sources.ending_in(ending, self._sources.root / user)
            if path and name in self.in_file(path):
                return self.in_file(path)[name]

        # It came by a star import, or through a package that imports it in turn.
        found = []
        for path in self._sources.code_paths:
            if path.endswith(".py") and "test" in path.lower() and name in self.in_file(path):
                found.append(self.in_file(path)[name])
        return found[0] if len(found) == 1 else None


def _parse(path: str, source: bytes) -> dict[str, _Class]:
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError):
        return {}

    imported = {}
    for node in nodes:
        if isinstance(node, ast.ImportFrom | ast.Import):
            package = getattr(node, "module", None)
            for alias in node.names:
                imported[alias.asname or alias.name] = f"{package}.{alias.name}" if package else alias.name

    classes: dict[str, _Class] = {}
    for node in nodes:
        if isinstance(node, ast.ClassDef):
            bases = []
            for base in node.bases:
                first, dot, rest = ast.unparse(base).partition("[")[0].partition(".")
                bases.append(imported.get(first, first) + dot + rest)
            methods = [item for item in node.body if isinstance(item, ast.FunctionDef | ast.AsyncFunctionDef)]
            names = frozenset(method.name for method in methods)
            classes.setdefault(node.name, _Class(path, node.name, tuple(bases), names))
    return classes
