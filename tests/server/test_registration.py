import html
import re
import subprocess

import pytest
import requests

from kcojit_server.registration import AppManifest

from fake_github import Fault, Reply


def attribute(name, page):
    return html.unescape(re.findall(rf'{name}="([^"]*)"', page.text)[-1])


def test_the_app_is_registered_and_its_credentials_are_private(world, registering):
    process, address = registering
    assert requests.get(address.partition("?")[0]).status_code == 403
    form = requests.get(address)
    assert attribute("action", form).startswith(f"{world.github.url}/organizations/team/settings/apps/new?")
    back = attribute("href", requests.post(attribute("action", form), {"manifest": attribute("value", form)}))

    assert requests.get(back + "x").status_code == 403
    assert world.github.requests == []
    world.github.faults.append(Fault("/conversions", Reply(502)))
    assert "Reload this page" in requests.get(back).text
    assert "is registered" in requests.get(back).text

    out, err = process.communicate(timeout=30)
    assert (process.returncode, err) == (0, "")
    assert world.app.secret not in out
    manifest, folder = world.app.manifest, world.folder / "kcojit-app"
    assert manifest["hook_attributes"] == {"url": "https://kcojit.example.invalid/webhook"}
    assert [name for name, level in manifest["default_permissions"].items() if level != "read"] == [
        "pull_requests"
    ]
    assert [path.stat().st_mode & 0o777 for path in (folder, folder / "env", folder / "key.pem")] == [
        0o700,
        0o600,
        0o600,
    ]
    loading = out.splitlines()[1].removesuffix("kcojit serve")
    shown = 'echo "$KCOJIT_APP_ID $KCOJIT_WEBHOOK_SECRET"; cat "$KCOJIT_PRIVATE_KEY_FILE"'
    loaded = subprocess.check_output(["sh", "-c", f"{loading} sh -c '{shown}'"])
    assert loaded == f"{world.app.id} {world.app.secret}\n".encode() + world.app.pem


def test_nothing_starts_that_could_not_end_well(shared_world, tmp_path, kcojit, monkeypatch):
    monkeypatch.setenv("KCOJIT_GITHUB_API_URL", shared_world.github.api_url)
    (tmp_path / "key.pem").write_text("an earlier App's")

    def refusal(url, output):
        return kcojit(tmp_path, "app", "create", "--no-browser", "--url", url, "--output", output).refusal

    assert "not a web address" in refusal("kcojit.example.invalid", "new")
    assert "is not empty" in refusal("https://kcojit.example.invalid", ".")
    assert "cannot use" in refusal("https://kcojit.example.invalid", "key.pem/new")
    assert (tmp_path / "key.pem").read_text() == "an earlier App's"


@pytest.mark.parametrize(
    ("api", "site"),
    [
        ("https://api.hub.invalid", "https://hub.invalid"),
        ("https://api.invalid/api/v3", "https://api.invalid"),
    ],
)
def test_the_site_follows_from_the_api(api, site):
    assert AppManifest(api, "", "", None).form_url == f"{site}/settings/apps/new"
