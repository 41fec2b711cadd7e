"""Requests as other languages' HTTP libraries send them."""

import json

import pytest

from tests.support.api import user

AS_JAVA_SENDS = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAEAAEAAAAIAAAAB"}


@pytest.mark.parametrize("chunked", [False, True])
def test_an_offer_of_http_2_is_ignored_and_the_body_is_read(server, thread, chunked):
    messages = [user("short"), user("long " * 50_000)]
    for message in messages:
        body = json.dumps({"messages": [message]}).encode()
        content = iter([body[:9], body[9:]]) if chunked else body
        assert server.http.post(f"{thread.path}/messages", content=content, headers=AS_JAVA_SENDS).status_code == 201
    page = server.http.get(f"{thread.path}/messages?limit=2", headers=AS_JAVA_SENDS).json()
    assert [item["message"] for item in page["items"]] == messages


def test_a_tunnel_is_refused(server):
    assert server.http.request("CONNECT", "/healthz").status_code == 400
