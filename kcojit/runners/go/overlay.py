"""Patching the toolchain's own package `testing` for one run, through the go command's `-overlay`.

The patch is the same in every run, so Go's build cache keeps it. It moves no line, so tracebacks stay true.
"""

import json
import re
from pathlib import Path

_IMPORTS = re.compile(r"^import \((.*?)^\)", re.MULTILINE | re.DOTALL)

# Each has a file, a text that occurs once in it, and the text's replacement, in which {} is the text.
_HOOKS = (
    ("testing.go", "func tRunner(t *T, fn func(t *T)) {", "{} kcojitStart(&t.common, fn);"),
    ("testing.go", "t.signal <- true ", 'kcojitMark("pause", &t.common); {}'),
    ("testing.go", "t.lastRaceErrors.Store(int64(race.Errors()))", '{}; kcojitMark("resume", &t.common)'),
    ("testing.go", "if len(t.sub) > 0 {", '{} kcojitMark("pause", &t.common);'),
    ("testing.go", "\tt.report()", "kcojitEnd(&t.common); {}"),
    ("testing.go", "doPanic := func(err any) {", "{} kcojitPanic(&t.common, err);"),
    ("testing.go", "func (c *common) Fail() {", "{} kcojitFail(c);"),
    ("testing.go", "\tm.before()", "kcojitSelect(m); {}"),
    ("testing.go", 'debug.SetTraceback("all")', "kcojitTimeout(); {}"),
    ("fuzz.go", "func fRunner(f *F, fn func(*F)) {", "{} kcojitStart(&f.common, fn);"),
    ("fuzz.go", "if len(f.sub) > 0 {", '{} kcojitMark("pause", &f.common);'),
    ("fuzz.go", "\tf.report()", "kcojitEnd(&f.common); {}"),
    ("fuzz.go", "doPanic := func(err any) {", "{} kcojitPanic(&f.common, err);"),
    ("example.go", "runExample(eg)", "kcojitExample(eg)"),
)
# With these, the tests neither print coverage nor see that it is on.
_HIDE_COVERAGE = (
    ("testing.go", "(deps.InitRuntimeCoverage())", '("", nil, nil)'),
    ("testing.go", '*gocoverdir != ""', "false"),
)


class CannotPatchError(Exception):
    """The toolchain's package `testing` is not as expected."""


def write_overlay(goroot: Path, folder: Path, others: dict[str, str], *, records_lines: bool) -> Path:
    """Write the patched files into `folder`. Return an overlay file that has them and the `others`."""
    package = goroot / "src" / "testing"
    hooks = [*_HOOKS]
    additions = ["events.go"]
    if records_lines:
        hooks += _HIDE_COVERAGE
        additions.append("lines.go")

    texts: dict[str, str] = {}
    for name, anchor, replacement in hooks:
        text = texts.get(name) or _read(package / name)
        if text.count(anchor) != 1:
            raise CannotPatchError
        texts[name] = text.replace(anchor, replacement.format(anchor))
    # A file that exists only in the overlay would break vet in some versions.
    for name in additions:
        texts["testing.go"] = _append(texts["testing.go"], _read(Path(__file__).with_name(name)))

    replacements = dict(others)
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8")
        replacements[str(package / name)] = str(folder / name)
    overlay = folder / "overlay.json"
    overlay.write_text(json.dumps({"Replace": replacements}))
    return overlay


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8")
    except OSError as error:
        raise CannotPatchError from error


def _append(text: str, addition: str) -> str:
    """Join two files of one package. The missing imports go on the line that ends the first one's."""
    present, needed = _IMPORTS.search(text), _IMPORTS.search(addition)
    if present is None or needed is None:
        raise CannotPatchError
    missing = ""
    for path in needed[1].split():
        if not re.search(rf"[\t;]{path}", present[1]):
            missing += f"\t{path};"
    return text[: present.end(1)] + missing + text[present.end(1) :] + addition[needed.end() :]
