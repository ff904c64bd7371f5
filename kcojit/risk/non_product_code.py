"""Source code that is not the product: sample apps, benchmarks, fuzzers and the project's own scripts."""

import re

from kcojit.git.blobs import Files

_NOT_SHIPPED_FOLDER = re.compile(
    r"""
      (examples?|samples?|demos?)([-_](apps?|projects?|sites?|code))?
    | bench(es|marks?)?|fuzz(ers?|ing)?|playgrounds?
    """,
    re.VERBOSE | re.IGNORECASE,
)
# Further down, a name such as sample_rate is more likely a part of the product.
_NOT_SHIPPED_TOP_FOLDER = re.compile(
    r"(example|sample|demo)s?[-_].+|.+[-_](example|demo|bench|benchmark|fuzz)s?", re.IGNORECASE
)
_SCRATCH_FILE = re.compile(r"playground\.\w+|play\.ts|scratch\.\w+")
_PRODUCT_FOLDERS = frozenset(("src", "lib", "app", "pkg", "internal", "include", "Sources"))
_TOOL = re.compile(
    r"""
      ^(scripts?|tools?|tooling|hack|contrib|ci|dev)/
    | ^packages/([^/]+/scripts|docs?|website)/
    | (^|/)(Makefile|Dockerfile|Rakefile|Gemfile|Justfile|setup\.py|noxfile\.py|[\w.-]+\.config\.[cm]?[jt]s)$
    | \.(d\.ts|pyi)$
    | (^|/)(bench|benchmark|fuzz)[-_.][^/]*$ | [-_.](bench|fuzz)\.\w+$
    """,
    re.VERBOSE,
)


def is_sample_or_benchmark(path: str, files: Files) -> bool:
    """Return whether a file is in a sample app, a benchmark or a fuzzer, unless .gitattributes objects."""
    if not has_sample_path(path):
        return False
    attributes = files.attributes(path)
    return attributes["kcojit"] != "source" and attributes["linguist-documentation"] not in ("unset", "false")


def has_sample_path(path: str) -> bool:
    for depth, folder in enumerate(path.split("/")[:-1]):
        if folder in _PRODUCT_FOLDERS:
            break
        if _NOT_SHIPPED_FOLDER.fullmatch(folder):
            return True
        if depth == 0 and _NOT_SHIPPED_TOP_FOLDER.fullmatch(folder):
            return True
    return bool(_SCRATCH_FILE.fullmatch(path))


def is_tool(path: str) -> bool:
    """Return whether a source file probably builds, checks or only describes the product."""
    return bool(_TOOL.search(path))
