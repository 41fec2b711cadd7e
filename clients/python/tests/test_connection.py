import asyncio

import pytest
from threadkeep_client import (
    APIError,
    AsyncThreadkeep,
    Conflict,
    Denied,
    RateLimited,
    Threadkeep,
    Unavailable,
    Unreachable,
)

HELLO = {"role": "user", "content": "Hello"}
BAD_GATEWAY = (502, {}, b"<h1>Bad Gateway</h1>")


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr("threadkeep_client.connection.sleep", taken.append)
    return taken


def test_a_write_whose_answer_is_lost_is_stored_once(agent, gateway, thread, pauses):
    gateway.script = ["drop", BAD_GATEWAY, "drop"]
    assert Threadkeep(agent, gateway.url).thread(thread.name).add(HELLO).seq == 1
    assert len(pauses) == 3
    assert thread.messages() == [HELLO]


def test_a_turn_whose_answer_is_lost_is_taken_once(agent, gateway, thread, pauses):
    gateway.script = ["drop"]
    turn = Threadkeep(agent, gateway.url).thread(thread.name).turn(HELLO, max_tokens=500)
    assert len(pauses) == 1
    assert turn.messages == thread.messages() == [HELLO]


def test_the_async_client_retries_alike(agent, gateway, thread):
    async def main():
        async with AsyncThreadkeep(agent, gateway.url) as memory:
            await memory.thread(thread.name).add(HELLO)

    gateway.script = ["drop"]
    asyncio.run(main())
    assert (len(gateway.requests), thread.messages()) == (2, [HELLO])


def test_a_write_that_was_given_up_can_be_repeated_with_its_key(agent, gateway, thread, pauses):
    gateway.script = ["drop", "drop"]
    with pytest.raises(Unreachable, match="Check base_url") as lost:
        Threadkeep(agent, gateway.url, max_retries=1).thread(thread.name).add(HELLO)
    thread.add(HELLO, idempotency_key=lost.value.idempotency_key)
    assert thread.messages() == [HELLO]


@pytest.mark.parametrize("status", [429, 503])
def test_retry_after_is_kept_to(agent, gateway, pauses, status):
    gateway.script = [(status, {"Retry-After": "7"}, b"")]
    assert Threadkeep(agent, gateway.url).thread("t").messages() == []
    assert [int(pause) for pause in pauses] == [7]


def test_retries_are_bounded_in_number_and_in_wait(agent, gateway, pauses):
    thread = Threadkeep(agent, gateway.url, max_retries=2).thread("t")
    gateway.script = [BAD_GATEWAY] * 3 + [(429, {"Retry-After": "3600"}, b"")]
    with pytest.raises(Unavailable):
        thread.messages()
    with pytest.raises(RateLimited):
        thread.messages()
    assert len(pauses) == 2


def test_a_refusal_is_not_retried(thread, pauses):
    thread.remember("One", idempotency_key="k")
    with pytest.raises(Conflict, match="id_conflict"):
        thread.remember("Two", idempotency_key="k")
    assert pauses == []


@pytest.mark.parametrize("answer", [(200, {}, b"<html>"), (404, {}, b"[]"), (302, {"Location": "/login"}, b"")])
def test_another_programs_answer_names_the_setting(agent, gateway, answer):
    gateway.script = [answer]
    with pytest.raises(APIError, match="Check base_url"):
        Threadkeep(agent, gateway.url).thread("t").messages()


def test_settings_work_as_they_are_pasted(agent, service):
    assert Threadkeep(agent, f" {service.url}/\n", f"{service.key}\r\n").threads() == []
    with pytest.raises(Denied):
        Threadkeep(agent, api_key="wrong").threads()


@pytest.mark.parametrize("wrong", [{"base_url": "localhost:8420"}, {"base_url": "http://h:x"}, {"api_key": "a\nb"}])
def test_a_bad_setting_is_named_at_once(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        Threadkeep("agent", **wrong)
