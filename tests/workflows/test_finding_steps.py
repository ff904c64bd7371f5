"""Which scripts count as running tests, and which as publishing."""

import json

import pytest

from kcojit.git.repository import Repository
from kcojit.workflows.programs import Effect
from kcojit.workflows.project import ProjectFiles
from kcojit.workflows.scripts import ScriptReader

from support import Repo

SCRIPTS = {
    "test": "npm run lint && npm run unit",
    "unit": "cross-env CI=1 c8 --reporter lcov mocha",
    "lint": "eslint test",
    "test:types": "tsc -p test",
    "test:custom": "node harness/start.js",
    "ci": "run-s lint 'check:*'",
    "check:all": "vitest run",
    "both": "concurrently npm:lint npm:unit",
    "ship": "jest && npm publish",
    "verify": "jest",
    "postverify": "npm run site",
    "site": "gh-pages -d dist",
    "circle": "npm run circle",
    "build": "vite build",
}
FILES = {
    "package.json": json.dumps({"scripts": SCRIPTS}),
    "web/package.json": json.dumps({"name": "web", "scripts": {"test": "jest", "all": "jest && vercel"}}),
    "empty/package.json": json.dumps({"name": "empty", "scripts": {"test": "echo none && exit 1"}}),
    "Makefile": (
        "GO ?= go\n\nall: lint\ninclude more.mk\nlint:\n\t@$(GO) vet ./...\n"
        "check: lint\n\tfor d in a b; do \\\n\t\t$(GO) test $$d; \\\n\tdone\n"
        "ci: check image\nnested: ; $(MAKE) check\nloop: loop\ntest-data:\n\t./make-data\n"
    ),
    "more.mk": "image:\n\t-docker push shop\n",
    "tox.ini": (
        "[testenv]\ncommands =\n    pytest {posargs}\n    pypi: twine upload dist/*\n"
        "[testenv:quality]\ncommands = ruff check\n[testenv:nightly]\ncommands = pytest\n  twine upload x\n"
    ),
    "noxfile.py": (
        "@nox.session\ndef suite(session):\n    session.run('pytest', *session.posargs)\n"
        "@nox.session\ndef tidy(session):\n    session.install('pytest')\n    session.run('ruff', 'check')\n"
    ),
    "pyproject.toml": (
        "[tool.hatch.envs.default.scripts]\nsuite = 'pytest {args}'\nall = ['suite', 'mkdocs gh-deploy']\n"
        "[tool.pdm.scripts]\ncov = {cmd = 'pytest --cov'}\n"
    ),
    "pom.xml": "<project><build><defaultGoal>clean verify</defaultGoal></build></project>",
    "scripts/ci": "#!/bin/sh -e\n${PREFIX}coverage run -m pytest\n",
    "scripts/all.sh": "pytest\naws s3 sync site s3://bucket\n",
    "gradlew": "#!/bin/sh\nexec java org.gradle.wrapper.GradleWrapperMain\n",
}

TESTS = """
pytest -q tests/test_deploy.py
python3.12 -X dev -m pytest
python -mpytest
.venv/bin/pytest 2>&1 | tee log
python -m unittest discover
coverage run --source shop manage.py test
django-admin test
python tests/runtests.py
pip install -e . && A="b c" timeout 10m xvfb-run -a pytest
if [ -d tests ]; then pytest; fi
out=$(pytest)
bash -c 'cd src && pytest'
tox
tox -e py312 -- -n 4
uvx --with tox-uv tox run -e lint,py
nox
nox -s tidy suite-3.12
uv run --group test --frozen pytest
poetry run pytest
hatch test
hatch run +py=3.12 suite
pdm run cov
make -j 4 check
make nested
npm test
npm run ci
npm run both
npm run test:custom
yarn unit
yarn jest
cd web && pnpm t
pnpm --filter web test
pnpm -r run test
yarn workspace web test
npx turbo run test
pnpm exec vitest run
npx jest@29
node --test
node --experimental-vm-modules node_modules/jest/bin/jest.js
go test -race ./...
go run gotest.tools/gotestsum@latest -- ./...
mvn -B
./mvnw -pl core verify -DskipTests=false
./gradlew build publishToMavenLocal
.\\gradlew.bat :app:testDebugUnitTest
scripts/ci
npx prisma migrate deploy && jest
pytest; echo "now deploy" # && npm publish
"""
OTHERS = """
pip install pytest tox
python -m pip install pytest
uv run --with pytest ruff check
uv tool install tox
npm install -g jest mocha
npm ci
yarn
go install gotest.tools/gotestsum@latest
echo "pytest && go test"
echo done # pytest
test -f pytest.ini
pytest --version
pytest --collect-only
python -c 'import pytest'
tox -e quality
tox -e docs
tox --notest
TOXENV=mypy tox
nox -s tidy
npm run lint
npm run test:types
npm run build
npm run circle
npm test --prefix empty
pnpm --filter empty test
make
make loop
make test-data
go vet ./...
go test -run='^$' -bench .
mvn install -DskipTests
mvn compile
./gradlew build -x test
./gradlew assemble compileTestJava
kcojit explain -- pytest
echo 'not closed
"""
TESTS_AND_PUBLISHES = """
pytest && twine upload dist/*
pytest; uv publish
pytest && git push origin HEAD
pytest && ./deploy.sh
pytest && python tools/publish_docs.py
go test ./... && goreleaser release
go test ./... && docker buildx build --push .
npm test && npx semantic-release
npm test && kubectl apply -f k8s
npm run ship
npm run verify
npm run all -w web
make ci
tox -e nightly
tox -e py-pypi
hatch run all
bash scripts/all.sh
mvn deploy
./gradlew check publish
"""


@pytest.fixture(scope="module")
def effect_of(tmp_path_factory):
    repo = Repo.init(tmp_path_factory.mktemp("project"))
    repo.write(FILES)
    project = ProjectFiles(Repository.discover(repo.path))
    return lambda script: ScriptReader(project, {}).read(script, project.root) & ~Effect.UNKNOWN


@pytest.mark.parametrize("script", TESTS.strip().splitlines())
def test_a_script_runs_tests(effect_of, script):
    assert effect_of(script) == Effect.TESTS


@pytest.mark.parametrize("script", OTHERS.strip().splitlines())
def test_a_script_runs_no_tests(effect_of, script):
    assert effect_of(script) == Effect.NOTHING


@pytest.mark.parametrize("script", TESTS_AND_PUBLISHES.strip().splitlines())
def test_a_script_also_publishes(effect_of, script):
    assert effect_of(script) == Effect.TESTS | Effect.PUBLISHES


def test_a_here_document_and_a_continued_line_are_not_commands(effect_of):
    script = "cat > notes <<'END'\npytest\nEND\npip install \\\n  pytest\n"

    assert effect_of(script) == Effect.NOTHING
    assert effect_of(script + "pytest\n") == Effect.TESTS
