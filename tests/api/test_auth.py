"""Who is served, before the first key and after it."""

import hashlib
import re

import pytest

from tests.support.api import Agent, refused, user
from tests.support.servers import Server, threadkeep
from threadkeep.api.app import OPERATIONS

MESSAGES = "/v1/agents/a/threads/t/messages"


@pytest.fixture(scope="module")
def keyed_database(postgres):
    return postgres.sibling()


@pytest.fixture(scope="module")
def keyed_server(keyed_database):
    with Server(**keyed_database.settings) as running:
        Agent(running.http, "early").thread("t").say(user("from before the first key"))
        yield running


@pytest.fixture(scope="module")
def keys(keyed_server, keyed_database):
    """By tenant. The first key is not `default`'s."""
    return {
        tenant: threadkeep("keys", "create", "--tenant", tenant, **keyed_database.settings).stdout.removesuffix("\n")
        for tenant in ("acme", "default")
    }


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:8420", "127.0.0.1:8420", "[::1]", "[::1]:8420"])
def test_without_keys_loopback_names_are_served(server, host):
    assert server.http.get(MESSAGES, headers={"Host": host}).status_code == 200


@pytest.mark.parametrize("host", ["site.example", "localhost.site.example:8420", "127.0.0.1.site.example", "0.0.0.0"])
def test_without_keys_another_host_is_refused(server, host):
    assert refused(server.http.get(MESSAGES, headers={"Host": host}), 403, "forbidden")["field"] == "Host"


@pytest.mark.parametrize("origin", ["https://site.example", "null", "http://127.0.0.1:1"])
def test_without_keys_another_origin_cannot_write(server, thread, origin):
    response = server.http.post(f"{thread.path}/messages", json={"messages": [user("hi")]}, headers={"Origin": origin})
    assert refused(response, 403, "forbidden")["field"] == "Origin"
    assert thread.messages() == []


def test_without_keys_its_own_pages_are_served(server):
    assert server.http.get(MESSAGES, headers={"Origin": server.url}).status_code == 200


def test_without_keys_a_remote_client_behind_a_local_proxy_is_refused(server):
    refused(server.http.get(MESSAGES, headers={"X-Forwarded-For": "192.0.2.1"}), 403, "forbidden")


def test_without_keys_it_will_not_bind_beyond_loopback(empty_database):
    done = threadkeep("serve", "--host", "0.0.0.0", port=0, **empty_database.settings)
    assert done.returncode == 1
    [line] = done.stderr.splitlines()
    assert "threadkeep keys create" in line


def test_every_route_but_health_needs_a_key(keyed_server, keys):
    open_paths = {
        operation.path
        for operation in OPERATIONS
        if keyed_server.http.request(operation.method, re.sub(r"{.*?}", "x", operation.path)).status_code != 401
    }
    assert open_paths == {"/healthz", "/readyz"}


@pytest.mark.parametrize("header", ["Bearer", "Bearer {key}0", "Bearer {key:.20}", "Basic {key}", "{key}", "Bearer é"])
def test_anything_but_the_key_is_refused(keyed_server, keys, header):
    response = keyed_server.http.get(MESSAGES, headers={"Authorization": header.format(key=keys["acme"]).encode()})
    refused(response, 401, "unauthorized")
    assert response.headers["WWW-Authenticate"].startswith("Bearer")


def test_with_a_key_any_host_and_origin_are_served(keyed_server, keys):
    headers = {"Authorization": f"bearer {keys['acme']}", "Host": "memory.example", "Origin": "https://site.example"}
    assert keyed_server.http.get(MESSAGES, headers=headers).status_code == 200


def test_data_from_before_the_first_key_belongs_to_default(keyed_server, keys):
    seen = {tenant: Agent(keyed_server.http, "early", key).thread("t").messages() for tenant, key in keys.items()}
    assert seen == {"default": [user("from before the first key")], "acme": []}


def test_tenants_that_use_the_same_names_are_apart(keyed_server, keys):
    threads = {tenant: Agent(keyed_server.http, "same", key).thread("t") for tenant, key in keys.items()}
    for tenant, thread in threads.items():
        assert thread.send("POST", "/messages", {"messages": [user(tenant)]}, key="same").status_code == 201
    for tenant, thread in threads.items():
        assert thread.messages() == [user(tenant)]
        assert len(thread.agent.every("/threads")) == 1

    receipt = f"/contexts/{threads['acme'].context(1000)['id']}"
    assert threads["acme"].agent.send("GET", receipt).status_code == 200
    assert threads["default"].agent.send("GET", receipt).status_code == 404


def test_keys_are_stored_hashed_and_never_logged(keyed_server, keyed_database, keys):
    rows = keyed_database.sql("SELECT tenant, hash, api_keys::text AS whole FROM api_keys")
    assert {row["tenant"]: row["hash"] for row in rows} == {
        tenant: hashlib.sha256(key.encode()).digest() for tenant, key in keys.items()
    }
    written = keyed_server.log + "".join(row["whole"] for row in rows)
    assert not any(key[-32:] in written for key in keys.values())
