"""How the inspector's files are served and shipped."""

import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support.api import refused

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("path", ["/ui", "/ui/", "/ui/agents/a%2Fb/threads/100%25.js/events/3", "/ui/nowhere"])
def test_every_address_gives_the_page_under_a_strict_policy(server, path):
    answer = server.http.get(path)
    assert (answer.status_code, answer.text) == (200, server.http.get("/ui").text)
    policy = dict(rule.split(" ", 1) for rule in answer.headers["content-security-policy"].split("; "))
    assert policy["default-src"] == policy["frame-ancestors"] == policy["trusted-types"] == "'none'"
    assert set(" ".join(policy.values()).split()) == {"'none'", "'self'", "'script'", "data:"}
    assert (answer.headers["x-content-type-options"], answer.headers["cache-control"]) == ("nosniff", "no-cache")


def test_the_pages_files_can_be_kept_for_good_and_no_others_are_served(server):
    addresses = set(re.findall(r'(?:href|src)="([^"]+)"', server.http.get("/ui").text))
    answers = [server.http.get(address) for address in addresses]
    assert all("immutable" in answer.headers["cache-control"] for answer in answers)
    types = {answer.headers["content-type"].split(";")[0] for answer in answers}
    assert types == {"text/javascript", "text/css", "image/svg+xml"}
    root = next(address for address in addresses if address.endswith("/main.js")).removesuffix("/main.js")
    for path in (f"{root}/missing.js", f"{root}/..%2Fsettings.py", "/ui/assets/0123456789ab/main.js"):
        refused(server.http.get(path), 404, "not_found")


@pytest.fixture(scope="module")
def wheel_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        return set(wheel.namelist())


def test_the_wheel_holds_the_inspector_and_the_demo(wheel_files):
    files = [*(ROOT / "app/threadkeep/ui").rglob("*.*"), *(ROOT / "app/threadkeep/cli/demo").glob("*.*")]
    assert {"threadkeep/ui/index.html", *(file.relative_to(ROOT / "app").as_posix() for file in files)} <= wheel_files


def test_the_wheel_installs_no_package_but_threadkeep(wheel_files):
    top_level = {name.partition("/")[0] for name in wheel_files}
    assert {name for name in top_level if not name.endswith(".dist-info")} == {"threadkeep"}
