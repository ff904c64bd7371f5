"""Loading the recorder with its own copy of the standard library, which no suite can patch.

A mock, a fake file system or a frozen clock finds what it replaces through `sys.modules` or `builtins`.
The recorder's modules are in neither, and nor are the modules that they import. A module written in Python
is run again, so that it has its own functions and classes. One written in C is copied as it is now.
"""

from __future__ import annotations

import builtins
import os
import sys
from _frozen_importlib import BuiltinImporter, FrozenImporter, module_from_spec
from _frozen_importlib_external import PathFinder

TYPE_CHECKING = False  # A test's subprocess loads this, and must not pay for `typing`.
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

# In the recorder, `sys` is a copy. This is the one that the tests use.
real_sys = sys

# The temporary folder that `kcojit trace` puts on the path. It holds this package.
HOME = os.path.dirname(os.path.dirname(__file__))  # noqa: PTH120

# These are copied like modules written in C. Their classes or their state must exist only once, or the
# recorder calls them only while it loads.
_NOT_RUN_AGAIN = {
    *("__future__", "_collections_abc", "abc", "codecs", "collections", "ctypes", "enum", "io", "pytest"),
    *("re", "reprlib", "threading", "types", "typing", "urllib", "warnings", "weakref"),
}

_instances: list[PrivateModules] = []  # At most one, so that all plugins share the recorder's state.


def load_privately(name: str) -> Any:
    """Return the private copy of one of the recorder's modules."""
    if not _instances:
        _instances.append(PrivateModules())
    return _instances[0].load(name)


class PrivateModules:
    def __init__(self) -> None:
        self._builtins = {**vars(builtins), "__import__": self._import}
        self._real_import = builtins.__import__
        self._is_loading = False
        self._modules: dict[str, Any] = {"sys": _copy_of(sys), __name__: _copy_of(sys.modules[__name__])}
        self._modules["sys"].modules = self._modules
        # The folder may be hidden from the path by now, so the package is not searched for.
        package = self._modules[__package__] = type(sys)(__package__)
        package.__path__ = list(sys.modules[__package__].__path__)

    def load(self, name: str) -> Any:
        self._is_loading = True
        try:
            # There is only one environment, so both copies of `os` must show the same.
            self._module("os").environ._data = getattr(os.environ, "_data", {})
            return self._module(f"{__package__}.{name}")
        finally:
            self._is_loading = False

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Sequence[str] = (), level: int = 0
    ) -> Any:
        if level:
            package = globals["__package__"].rsplit(".", level - 1)[0]
            name = f"{package}.{name}" if name else package
        if not self._is_loading and name not in self._modules:
            # C code asks for this, as the compiler does for `unicodedata`, and then looks in `sys.modules`.
            return self._real_import(name, None, None, fromlist)
        module = self._module(name)
        if not fromlist:
            return self._modules[name.partition(".")[0]]
        for child in fromlist:
            if child != "*" and hasattr(module, "__path__") and not hasattr(module, child):
                self._module(f"{name}.{child}")
        return module

    def _module(self, name: str) -> Any:
        parent_name, _, child = name.rpartition(".")
        parent = None
        if parent_name:
            parent = self._module(parent_name)
        if name not in self._modules:
            self._create(name, getattr(parent, "__path__", None))
            if parent:
                setattr(parent, child, self._modules[name])
        return self._modules[name]

    def _create(self, name: str, path: Sequence[str] | None) -> None:
        code = None
        if name.partition(".")[0] not in _NOT_RUN_AGAIN:
            spec: Any = BuiltinImporter.find_spec(name) or FrozenImporter.find_spec(name)
            spec = spec or PathFinder.find_spec(name, path)
            if spec and spec.loader:
                code = spec.loader.get_code(name)
        if code is None:
            self._real_import(name)
            self._modules[name] = _copy_of(sys.modules[name])
            return
        module = self._modules[name] = module_from_spec(spec)
        vars(module)["__builtins__"] = self._builtins
        try:
            exec(code, vars(module))
        except BaseException:
            del self._modules[name]
            raise


def _copy_of(module: Any) -> Any:
    copy = type(sys)(module.__name__)
    vars(copy).update(vars(module))
    return copy
