"""Passing the recorder to the Python processes that a test starts, and to no other program.

A folder goes onto PYTHONPATH for the moment of the start, and startup.py takes it off again, so neither the
test nor its child ever sees it.
"""

from __future__ import annotations

import os
from _thread import RLock, get_ident
from os import O_RDONLY, close, defpath, environ, fsdecode, pathsep, putenv, read, sep, unsetenv
from os import open as open_file

from .private import real_sys

TYPE_CHECKING = False  # A test's subprocess loads this, and must not pay for `typing`.
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping
    from typing import Any

_VARIABLE = "PYTHONPATH"
# Under these options nothing would take the folder off again, or our imports would be printed.
_UNRECORDED_OPTIONS = frozenset("EISv")
_OPTIONS_WITH_VALUE = frozenset("WX")
# The module, class and function of each way to start a process.
_STARTERS = (
    ("subprocess", "Popen", "_execute_child"),
    ("gevent.subprocess", "Popen", "_execute_child"),
    ("multiprocessing.util", None, "spawnv_passfds"),
)
_SHELL_SYNTAX = frozenset("$`;&|(\n")


class SubprocessHooks:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._originals: dict[tuple[Any, str], Callable[..., Any]] = {}
        self._setter: int | None = None  # The thread for which the variable is set.
        self._new_lock()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._new_lock, after_in_parent=self._restore)

    def install(self) -> None:
        """Wrap the ways to start a process that are imported by now."""
        for module, class_name, name in _STARTERS:
            owner: Any = real_sys.modules.get(module)
            if class_name:
                owner = getattr(owner, "__dict__", {}).get(class_name)
            original: Any = getattr(owner, "__dict__", {}).get(name)
            is_mock = type(original).__name__ != "function"
            if is_mock or (owner, name) in self._originals:
                continue
            self._originals[owner, name] = original
            if class_name:
                setattr(owner, name, self._for_subprocess(original))
            else:
                setattr(owner, name, self._for_multiprocessing(original))

    def close(self) -> None:
        for (owner, name), original in self._originals.items():
            setattr(owner, name, original)

    def _new_lock(self) -> None:
        self._lock = RLock()  # While the variable is set, no other thread may start a program.

    def _for_subprocess(self, execute: Callable[..., Any]) -> Callable[..., Any]:
        parameters = execute.__code__.co_varnames[1:]  # gevent's are in another order.

        def execute_child(popen: Any, *arguments: Any) -> Any:
            __tracebackhide__ = True
            try:
                words, program, _, _, _, cwd, env, *_ = arguments
                shell = arguments[parameters.index("shell")]
                variables: Mapping[str, str] = environ
                if env is not None:
                    variables = {fsdecode(key): fsdecode(env[key]) for key in env}
                is_python = starts_python(_command(words, program, shell), cwd, variables)
            except Exception:  # Let `subprocess` object to these arguments in its own words.
                is_python = False
            if is_python and env is not None:
                env = {**variables, _VARIABLE: self._with_folder(variables)}
                return execute(popen, *arguments[:6], env, *arguments[7:])
            return self._start(is_python, execute, popen, *arguments)

        return execute_child

    def _for_multiprocessing(self, spawn: Callable[..., int]) -> Callable[..., int]:
        def spawnv_passfds(path: Any, args: Any, passfds: Any) -> Any:
            __tracebackhide__ = True
            is_python = path and starts_python(_command(args, path, shell=False), None, environ)
            return self._start(bool(is_python), spawn, path, args, passfds)

        return spawnv_passfds

    def _start(self, is_python: bool, start: Callable[..., Any], *arguments: Any) -> Any:
        """Call `start`. For a Python, set the variable with `putenv`, which `os.environ` does not show."""
        __tracebackhide__ = True
        with self._lock:
            # The lock does not keep out the greenlets of this thread, and one may be waiting in `start`.
            self._restore()
            if not is_python:
                return start(*arguments)
            putenv(_VARIABLE, self._with_folder(environ))
            self._setter = get_ident()
            try:
                return start(*arguments)
            finally:
                self._restore()

    def _restore(self) -> None:
        if self._setter != get_ident():
            return
        self._setter = None
        if _VARIABLE in environ:
            putenv(_VARIABLE, environ[_VARIABLE])
        else:
            unsetenv(_VARIABLE)

    def _with_folder(self, env: Mapping[str, str]) -> str:
        if _VARIABLE not in env:
            return self._folder
        # The folder twice stands for an empty variable, since an empty entry would mean the current folder.
        return self._folder + pathsep + (env[_VARIABLE] or self._folder)


def starts_python(command: list[str], cwd: Any, env: Mapping[str, str]) -> bool:
    """Return whether the command is an interpreter, or a script for one, that will load `sitecustomize`."""
    if not command:
        return False
    head = _head_of(command[0], cwd, env)
    if not head:
        return False
    if head.startswith(b"#!"):
        shebang = fsdecode(head[2:].partition(b"\n")[0])
        command = [*shebang.split(), "script"]
        if command[0].endswith("/env"):
            del command[0]

    name = command[0].rpartition(sep)[2].lower().removesuffix(".exe")
    name = name.removesuffix("t").rstrip("0123456789.")  # As in python3.13t.
    if name not in ("python", "pypy") or "importtime" in " ".join(command):
        return False
    return _UNRECORDED_OPTIONS.isdisjoint(_option_letters(command[1:]))


def _command(arguments: Any, program: Any, shell: bool) -> list[str]:
    if not isinstance(arguments, (list, tuple)):
        arguments = [arguments]
    words = list(map(fsdecode, arguments))
    if shell:
        # A shell passes the variable on unseen only if it runs one plain command.
        if not _SHELL_SYNTAX.isdisjoint(words[0]):
            return []
        return [word.strip("'\"") for word in words[0].split()]
    if program:
        return [fsdecode(program), *words[1:]]
    return words


def _head_of(program: str, cwd: Any, env: Mapping[str, str]) -> bytes:
    """Return the first bytes of the program's file."""
    paths = [program]
    if sep not in program:
        paths = [folder + sep + program for folder in env.get("PATH", defpath).split(pathsep)]
    for path in paths:
        if cwd is not None and not path.startswith(sep):
            path = fsdecode(cwd) + sep + path
        try:
            file = open_file(path, O_RDONLY)
            try:
                return read(file, 256)
            finally:
                close(file)
        except OSError:
            continue
    return b""


def _option_letters(words: Iterable[str]) -> str:
    """Return the letters of the interpreter's own options."""
    letters = ""
    words = iter(words)
    for word in words:
        if not word.startswith("-") or word == "-":
            break
        for place, letter in enumerate(word[1:], 2):
            if letter in "cm":
                return letters
            if letter in _OPTIONS_WITH_VALUE:
                if place == len(word):
                    next(words, None)
                break
            letters += letter
    return letters
