import gzip

import pytest

from kcojit.traces.importers.sources import Sources
from kcojit.traces.reading import load_traces
from kcojit.traces.working_dir import WorkingDir


class Importer:
    def __init__(self, repo, kcojit):
        self.repo, self.kcojit = repo, kcojit

    def __call__(self, files, *arguments):
        self.repo.write(files)
        return self.kcojit(self.repo, "import", *arguments)

    def lcov(self, coverage, report):
        return self({"all.info": coverage, "report.xml": report}, "lcov", "all.info", "--junit", "report.xml")

    @property
    def trace(self):
        return load_traces([self.repo.path / "kcojit-traces"], on_other_file=print)

    @property
    def tests(self):
        return {test.id: (test.outcome, test.lines.by_path()) for test in self.trace.tests}

    @property
    def text(self):
        (path,) = self.repo.path.glob("kcojit-traces/*.gz")
        return gzip.decompress(path.read_bytes()).decode()


@pytest.fixture(scope="session")
def no_sources(tmp_path_factory):
    return Sources(WorkingDir(tmp_path_factory.mktemp("empty"), None))


@pytest.fixture
def imports(repo, kcojit):
    return Importer(repo, kcojit)
