import pytest

from kcojit.history.paths import FileKind, classify

EXAMPLES = {
    FileKind.SOURCE: """
        src/app.py src/app/testing.py lib/contest.rb Makefile bin/install main.zig src/history.py
        src/ab-test.js app/models/vendor.rb app/controllers/vendor/orders_controller.rb
        src/main/java/shop/vendor/Payout.java core/src/main/java/org/lab/test/Sample.java
        src/main/java/lab/LabTest.java src/commonMain/kotlin/lab/tests/Blood.kt src/components/vendor/List.tsx
        internal/vendor/service.go shop/vendor/models.py src/vendor/vendor.service.ts src/spec/parser.rs
        spec/grammar.go features/support/Chat.tsx src/external/api.py src/cache/lru.py torch/dist/launch.py
        app/models/spec/size.rb src/latest/a.js src/AUDIT.java
    """,
    FileKind.TEST: """
        tests/a.py pkg/a_test.go src/a.test.ts src/test/java/A.java CartTest.java conftest.py
        app/src/androidTest/java/a/Robot.kt src/integrationTest/groovy/A.groovy src/testFixtures/java/A.java
        lib/src/commonTest/kotlin/A.kt app/src/testDebug/java/A.java it/CartIT.java Shop.Tests/Helper.cs
        src/Shop.UnitTests/A.cs Shop.Api.IntegrationTests/A.cs web/cypress/support/commands.js src/Cart.cy.ts
        src/app.e2e-spec.ts src/Button.stories.tsx e2e/pages/login.ts playwright.config.ts spec/models/a.rb
        features/pay.feature features/step_definitions/pay.rb features/support/env.rb features/steps/pay.py
        crates/a/tests/b.rs crates/a/benches/b.rs src/parser/tests.rs apps/a/test/support/case.ex
        integration_test/app.dart Tests/ShopTests/A.swift ShopUITests/A.swift src/cart_SUITE.erl t/basic.t
        dist-a/t/basic.t tests/testthat/test-a.R cli/run.bats packages/a/test/helper.js Get-A.Tests.ps1
        integration-tests/src/main/java/A.java pkg/test/test_a.py
    """,
    FileKind.SUPPORT: "INSTALL README.md docs/conf.py .github/workflows/ci.yml package.json "
    "LICENSE-MIT go.mod",
    FileKind.IGNORED: """
        vendor/a/a_test.go web/node_modules/a.js Cargo.lock go.sum a.min.js api.pb.go src/pip/_vendor/six.py
        services/api/vendor/github.com/a/b/c.go app/assets/javascripts/vendor/a.js deps/lua/lapi.c
        src/main/resources/static/vendor/a.js third_party/zlib/inflate.c packages/a/dist/index.js mvnw
        Carthage/Build/a.h static/jquery-3.7.1.js lib/user.freezed.dart .pnp.cjs
    """,
}


@pytest.mark.parametrize("kind", FileKind)
def test_kinds(kind):
    paths = EXAMPLES[kind].split()

    assert {path: classify(path) for path in paths} == dict.fromkeys(paths, kind)
