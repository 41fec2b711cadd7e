"""The first key of a container, which has nobody to run `keys create` before it starts."""

import stat

from tests.support.api import Agent, refused
from tests.support.servers import Server, threadkeep


def test_only_the_first_start_writes_a_key_and_only_its_owner_can_read_it(empty_database, tmp_path):
    file = tmp_path / "api-key"
    with Server(key_file=file, **empty_database.settings) as server:
        key = file.read_text().strip()
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
        refused(Agent(server.http).thread().send("GET", "/messages"), 401, "unauthorized")
        assert key not in server.log
    with Server(key_file=file, **empty_database.settings) as server:
        assert file.read_text().strip() == key
        assert Agent(server.http, api_key=key).thread().messages() == []
    assert [row["tenant"] for row in empty_database.sql("SELECT tenant FROM api_keys")] == ["default"]


def test_a_key_that_cannot_be_written_is_not_made(empty_database, tmp_path):
    done = threadkeep("serve", port=0, key_file=tmp_path / "missing" / "api-key", **empty_database.settings)
    assert done.returncode == 1
    [line] = done.stderr.splitlines()
    assert "Cannot write the first API key" in line
    assert empty_database.sql("SELECT FROM api_keys UNION ALL SELECT FROM installation WHERE keyed") == []
