"""Classifying a file by its path: source, test, supporting text, or generated and vendored code.

The names of generated, vendored and documentation files follow GitHub Linguist, except for those that
product code often has too, such as cache/ and env/.
"""

import re
from collections.abc import Container
from enum import Enum, auto

from kcojit.lazy_patterns import compile_lazily


class FileKind(Enum):
    SOURCE = auto()
    TEST = auto()
    SUPPORT = auto()  # Docs, data and configuration.
    IGNORED = auto()  # Generated, vendored and lock files.


class Rule(Enum):
    """A group of conventions that .gitattributes can turn on or off. The value is the attribute."""

    GENERATED = "linguist-generated"
    VENDORED = "linguist-vendored"
    DOCUMENTATION = "linguist-documentation"


_GENERATED = compile_lazily(
    r"""
      (^|/)(generated|__generated__|generated-sources|__snapshots__|htmlcov|\.idea|\.sqlx)/
    | ^dist/ | /dist/.*\.([cm]?js|css|d\.ts)$
    | (^|/)(package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|packages\.lock\.json|go\.sum|go\.work\.sum
           |Package\.resolved|\.terraform\.lock\.hcl|Cargo\.toml\.orig|ppport\.h|\.pnp\.[^/]*
           |zz_generated[^/]*)$
    | (\.lock|\.lockfile|[.-]min\.([cm]?js|css)|\.([cm]?js|css|ts)\.map|\.snap|_pb2(_grpc)?\.pyi?
      |\.pb\.(go|cc|h|swift|dart)|[._]generated\.\w+|\.(g|freezed)\.(dart|cs)|\.[Dd]esigner\.(cs|vb)
      |\.feature\.cs|\.zep\.(c|h|php)|_(tlb|TLB)\.pas|\.nib|\.xcworkspacedata|\.xcuserstate)$
    """,
    re.VERBOSE,
)
_VENDORED = compile_lazily(
    r"""
      (^|/)(vendored|_vendor|node_modules|bower_components|site-packages|\.yarn|Pods|Godeps
           |Carthage/(Build|Checkouts)|gradle/wrapper|\.mvn/wrapper)/
    | ^(deps|[Dd]ependencies|extern|externals?|Vendor)/
    | (^|/)(aclocal\.m4|libtool\.m4|lt(options|sugar|version|~obsolete)\.m4|ltmain\.sh|config\.(guess|sub)
           |gradlew(\.bat)?|mvnw(\.cmd)?|cpplint\.py|erlang\.mk|html5shiv\.js|normalize\.css
           |jquery(-ui)?(-[\d.]+)?\.js|(bootstrap|modernizr|d3|knockout)[-.]v?\d[\d.]*\.(js|css))$
    """,
    re.VERBOSE,
)
_VENDOR_FOLDER = compile_lazily(r"(^|/)(vendor|third[-_]?party|3rd[-_]?party|Third[-_]?Party)/")
# In these places, a vendor is a seller that the product deals with.
_APPLICATION_FOLDER = compile_lazily(
    r"""
      (^|/)(models?|controllers?|views|components|pages|routes|features|modules|services?|domains?|api|screens
           |handlers|entities|templates|jobs|mailers|policies|serializers|store|src/app)(/|$)
    | ^app$
    """,
    re.VERBOSE | re.IGNORECASE,
)
_APPLICATION_FILE = compile_lazily(
    r"""
      (models|views|urls|admin|apps|forms|serializers|migrations/\w+)\.py$  # A Django app.
    | [Vv]endors?([-_.A-Z]\w+)+\.(tsx?|jsx|vue|py|rb|php|cs)$
    """,
    re.VERBOSE,
)
_ASSET_FOLDER = compile_lazily(r"(^|/)(assets|static|public|wwwroot)(/|$)")
# Maven and Gradle compile all of this into the product. The folders below it are packages.
_MAIN_SOURCE_SET = compile_lazily(r"(^|/)src/(main|\w+Main)/(java|kotlin|scala|groovy|clojure)/")
_JVM_FILE = compile_lazily(r"\.(java|kt|scala|groovy)$")

_TEST = compile_lazily(
    r"""
      (^|/)([Tt]ests|__tests__|__test__|__mocks__|__fixtures__|testdata|test[-_]?suite|unit_?tests?|testthat
           |(unit|integration|functional|acceptance|e2e|smoke|system|regression)[-_]tests?
           |[\w.]*(Unit|UI|Integration|Functional|E2E)Tests?|[\w.-]+\.(Tests?|Specs|[A-Z]\w+Tests)
           |test_driver|step_definitions
           |cypress/(e2e|integration|support|fixtures|component|plugins))/
    | ^([Tt]est|t|xt|testing|e2e|cypress)/
    | (^|/)features/(steps/.*\.py|support/.*\.rb)$
    | (^|/)src/(test|test[A-Z]\w*|it|[a-z]\w*Test)/(java|kotlin|scala|groovy|clojure|resources)/
    | (^|/)src/(test|testFixtures|androidTest|integrationTest)/
    | (^|/)specs?/(support|helpers|fixtures|factories)/
    | (^|/)(conftest\.py|(spec|rails|test)_helper\.(rb|exs)|testthat\.R|tests\.rs|features/environment\.py
           |setupTests\.[jt]sx?|(jest|vitest|playwright|cypress|karma)\.(config|conf|setup)\.\w+)$
    | (^|/)(benches/.*\.rs|t/.*\.t)$
    | \.(test|cy|e2e|e2e-spec|stories|test-d)\.([cm]?[jt]sx?|vue|svelte|mdx)$
    | (_test\.(go|exs)|_SUITE\.erl|\.bats|\.feature|\.[Tt]ests\.ps1|\.tftest\.hcl|\.t\.sol)$
    | (^|/)(test|\w+_tests)/(.*/)?(test_\w+|\w+_test|helpers?|common|fixtures|data/.*)\.py$
    | _SUITE_data/
    """,
    re.VERBOSE,
)
_TEST_FOLDER = compile_lazily(r"(^|/)([Tt]est|e2e|[\w-]+[._-][Tt]ests)/")
_RSPEC_FOLDER = compile_lazily(r"(^|/)spec/(?=.*\.(rb|cr)$)")
_PRODUCT_FOLDER = compile_lazily(r"(^|/)(src|lib|app|pages|include|Sources)(/|$)")
# Tests have these names, but so does some product code. The content decides.
_LIKELY_TEST = compile_lazily(
    r"""
      (^|/)([Tt]est|e2e|[\w-]+[._-]tests|[A-Z]\w+Tests)/
    | ^(spec/.*\.(py|[cm]?[jt]sx?|coffee|lua|php|sh)|test\.\w+)$
    | (^|/)(test[_-][^/]*|tests\.\w+)$
    | ([._](test|tests|spec|unittest)|[a-z0-9](Test|Tests|IT|ITCase))\.\w+$
    """,
    re.VERBOSE,
)
_POSSIBLE_TEST = compile_lazily(
    r"""
      (^|/)([Ss]pecs?|testing|playwright|[\w-]+[-_]test|features/(steps|support))/
    | (^|/)(test|Test[A-Z]\w*|test[A-Z]\w*|tst_\w+)\.\w+$
    | (-(test|tests|spec)|[a-z0-9](Spec|Suite|TestCase))\.\w+$
    """,
    re.VERBOSE,
)
_DOCUMENTATION = compile_lazily(r"^(docs?|documentation|man|examples?|samples?|demos?)/", re.IGNORECASE)
# Whatever is not listed is source, so that a language unknown to us is still scored.
_SUPPORT = compile_lazily(
    r"""
      (^|/)\.[^/]+(/|$)
    | (^|/)(?!(?-i:install|version)$) # In lower case these are scripts.
           (readme|licen[cs]e|copying|copyright|notice|authors|contributors|credits|thanks|maintainers
           |codeowners|changes|changelog|history|news|todo|install|version|manifest|go\.mod|citation
           |contributing)([-_][a-z0-9]+)?(\.in)?$
    | \.(md|mdx|markdown|rst|txt|text|adoc|asciidoc|org|rdoc|pod|tex|bib|rtf|[1-9]|po|pot|xlf|xliff|resx
        |strings|json|jsonc|json5|jsonl|ya?ml|toml|ini|cfg|conf|properties|xml|plist|csv|tsv|dat|log|patch|diff
        |svg|png|jpe?g|gif|ico|pdf|eps|pem|crt|cff|sln|csproj|vcx?proj|pbxproj)$
    """,
    re.VERBOSE | re.IGNORECASE,
)
_BINARY = compile_lazily(
    r"""
    \.(png|jpe?g|gif|ico|icns|bmp|webp|tiff?|psd|pdf|zip|gz|tgz|bz2|xz|zst|7z|tar|jar|whl|class|pyc|so|dll|dylib
      |exe|a|o|bin|wasm|woff2?|ttf|otf|eot|mp[34]|wav|ogg|mov|webm|mo|db|sqlite3?|np[yz]|pkl|parquet|h5
      |docx?|xlsx?|pptx?)$
    """,
    re.VERBOSE | re.IGNORECASE,
)


def classify(path: str, *, without: Container[Rule] = ()) -> FileKind:
    """Return the most likely kind of a file. `path` starts at the root and uses forward slashes."""
    if Rule.GENERATED not in without and _GENERATED.search(path):
        return FileKind.IGNORED
    if Rule.VENDORED not in without and _is_vendored(path):
        return FileKind.IGNORED
    if _is_test(path):
        return FileKind.TEST
    if _LIKELY_TEST.search(path) and not _MAIN_SOURCE_SET.search(path):
        return FileKind.TEST
    return classify_non_test(path, without=without)


def classify_non_test(path: str, *, without: Container[Rule] = ()) -> FileKind:
    """Return the kind of a file that is known to be neither a test nor generated or vendored."""
    if Rule.DOCUMENTATION not in without and _DOCUMENTATION.search(path):
        return FileKind.SUPPORT
    if _SUPPORT.search(path):
        return FileKind.SUPPORT
    return FileKind.SOURCE


def is_ambiguous(path: str) -> bool:
    """Return whether both tests and product code have such a path, so that the content must decide."""
    if not _LIKELY_TEST.search(path) and not _POSSIBLE_TEST.search(path):
        return False
    return not (_is_test(path) or _MAIN_SOURCE_SET.search(path) or _SUPPORT.search(path))


def has_binary_name(path: str) -> bool:
    return bool(_BINARY.search(path))


def _is_vendored(path: str) -> bool:
    path = _without_packages(path)
    if _VENDORED.search(path):
        return True
    folder = _VENDOR_FOLDER.search(path)
    if not folder:
        return False
    above = path[: folder.start()]
    below = path[folder.end() :]
    if _APPLICATION_FILE.match(below):
        return False
    if above and below.endswith(".go") and "/" not in below:
        return False  # Go keeps each vendored package in a folder of its own.
    first_folder = below.rpartition("/")[0].partition("/")[0]
    if _ASSET_FOLDER.search(above) or "." in first_folder:
        return True  # A browser library, or a Go module under its host's name.
    if above and folder[2] == "vendor" and _JVM_FILE.search(below):
        return False
    return not _APPLICATION_FOLDER.search(above)


def _is_test(path: str) -> bool:
    """Return whether an ecosystem's layout makes the file part of the tests, whatever it holds."""
    path = _without_packages(path)
    if _TEST.search(path):
        return True
    folder = _TEST_FOLDER.search(path) or _RSPEC_FOLDER.search(path)
    # In Python, a nested folder is a package that the product may ship, as django/test is.
    if not folder or path.endswith(".py"):
        return False
    return not _PRODUCT_FOLDER.search(path[: folder.start()])


def _without_packages(path: str) -> str:
    """Cut the path after a JVM source set, since the folders below it are only package names."""
    source_set = _MAIN_SOURCE_SET.search(path)
    return path[: source_set.end()] if source_set else path
