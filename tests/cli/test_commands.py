"""What each command that talks to a service does."""

import json

import pytest

from tests.support.api import activity, assistant, cell, user
from tests.support.commands import Shell
from tests.support.compacting import SUMMARY, faithful
from tests.support.models import Failure, Model
from tests.support.providers import accepted
from tests.support.runs import chatter
from tests.support.servers import Server, eventually

CALL = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": '{"id":1}'}}
TALK = [
    user("Où est A-1042?\nMerci"),
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": "shipped"},
]
LINES = "".join(json.dumps(message, ensure_ascii=False) + "\n" for message in TALK)


@pytest.mark.parametrize(
    "saved",
    [
        LINES.encode(),
        (LINES + "\n").replace("\n", "\r\n").encode("utf-8-sig"),
        json.dumps(TALK, indent=2, ensure_ascii=False).encode("utf-16"),
        json.dumps({"messages": TALK}).encode(),
    ],
    ids=["lines", "notepad", "powershell", "wrapped"],
)
def test_messages_are_added_however_they_were_saved(shell, thread, tmp_path, saved):
    (file := tmp_path / "talk.json").write_bytes(saved)
    assert shell.json("add", file)["seq"] == 3
    assert shell("add", stdin=saved).stderr == "Added 3 messages, up to seq 6.\n"
    assert thread.messages() == TALK * 2


@pytest.mark.parametrize(
    ("saved", "fault"),
    [
        (LINES[:-9].encode(), "Line 3: this is not valid JSON"),
        (LINES.encode("cp1252"), "Line 1: this is not Unicode"),
        (b"hello", "Line 1: this seems to be plain text"),
        (b'["hello"]', "messages are JSON objects"),
        (json.dumps({"system": "Be brief.", "messages": TALK}).encode(), "`system` would be lost"),
        (b"\n", "holds no messages"),
    ],
)
def test_bad_input_is_named_and_nothing_is_stored(shell, thread, saved, fault):
    assert fault in shell.json("add", stdin=saved, exits=7)["detail"]
    assert thread.messages() == []


def test_text_stays_text_and_loses_only_its_last_newline(shell, thread):
    shell("add", "--text", '{"role": "system"}')
    shell("add", "--role", "assistant", "--text-file", "-", stdin="  a\r\n\r\nb é\r\n".encode("utf-16"))
    shell("add", "--text-file", "-", stdin="\n", exits=7)
    assert thread.messages() == [user('{"role": "system"}'), assistant("  a\n\nb é")]


def test_log_records_an_activity_or_any_events(shell, thread, agent):
    shell("log", "error", "Build failed", "--content-file", "-", "--importance", 0, "--run-id", "r1", stdin="no cc\n")
    shell("log", "--events", "-", "--resource", "ann", "--actor", "ci", stdin=json.dumps(cell("plan", "Pro")))
    [logged], [written] = thread.every("/events"), agent.resource("ann").every("/events")
    assert logged["data"] == {"kind": "error", "content": "no cc"}
    assert (logged["summary"], logged["importance"], logged["run_id"]) == ("Build failed", 0, "r1")
    assert (written["type"], written["actor"]) == ("cell.upserted", "ci")


def test_a_turn_adds_messages_and_prints_what_context_would(shell, thread):
    flags = "--max-tokens", 500, "--system", "Be brief."
    done = shell("turn", *flags, stdin=LINES.encode("utf-16"))
    assert done.stdout == shell("context", *flags).stdout
    assert done.stderr.startswith("Added 3 messages, up to seq 3.\nContext ")
    turn = shell.json("turn", "--text", "On its way.", "--role", "assistant", *flags)
    assert turn["messages"][1:] == thread.messages() == [*TALK, assistant("On its way.")]
    assert [event["seq"] for event in turn["appended"]] == [4]


def test_a_refused_turn_adds_nothing(shell, thread):
    assert shell.json("turn", "--text", "Hi", "--max-tokens", 1, exits=7)["code"] == "budget_too_small"
    assert "stdin" in shell.json("turn", "--max-tokens", 500, "--system-file", "-", stdin=LINES, exits=2)["detail"]
    assert thread.messages() == []


def test_a_context_is_readable_or_ready_for_the_provider(shell, thread):
    thread.say(*TALK)
    flags = "context", "--max-tokens", 500, "--system", "Be brief."
    assert shell(*flags).stdout.splitlines() == [
        *("system", "    Be brief.", "user", "    Où est A-1042?", "    Merci"),
        *("assistant", '    find({"id":1})', "tool", "    shipped"),
    ]
    bare, with_tools = shell.json(*flags), shell.json(*flags, "--tools", "-", stdin=json.dumps([CALL]))
    assert accepted(with_tools)["messages"][1:] == TALK
    assert with_tools["tokens"] > bare["tokens"]
    assert shell.json("context", "--max-tokens", 1, exits=7)["needed"] > 1


def test_a_full_window_is_flagged_until_it_is_compacted(shell, thread):
    assert "Nothing has been written" in shell("status", "--check").stderr
    thread.say(*chatter(40))
    thread.put(policy={"window_tokens": shell.json("status")["tokens"]})
    assert "(100%)  emergency  compact_now" in shell("status", "--check", exits=8).stdout
    assert shell("compact", "--keep-tokens", 0).stderr.startswith("Compacted seq 1 to ")
    shell("status", "--check")
    assert shell.json("compact")["outcome"] == "nothing_to_do"


def test_your_own_model_can_compact_and_learns_why_it_was_refused(shell, thread):
    thread.append(activity("constraint", "Never refund."))
    thread.say(*chatter(20))
    plan = shell.json("compact", "--show-plan", "--keep-tokens", 0)
    flags = "compact", "--plan", plan["plan"], "--candidate", "-"
    assert "\n    unreadable: " in shell(*flags, stdin="Happy to help with that.", exits=7).stderr
    reply = f"```json\n{json.dumps({'summary': SUMMARY, 'items': [{'seq': 1}]})}\n```"
    assert shell.json(*flags, stdin=reply)["outcome"] == "accepted"
    assert shell.json(*flags, stdin=reply, exits=6)["code"] == "plan_stale"


def test_compact_waits_for_the_servers_model_and_reports_its_failure(empty_database, thread):
    model = Model(faithful, Failure(401))
    with model, Server(**empty_database.settings, model_name="small", model_url=model.url) as server:
        shell, flags = Shell(server.url, thread), ("compact", "--compactor", "model", "--keep-tokens", 0)
        last = shell.json("add", stdin=json.dumps(chatter(20)))["seq"]
        done = shell.json(*flags)
        assert (done["outcome"], done["through_seq"]) == ("accepted", last)
        assert done["tokens_before"] > done["tokens_after"] > 0
        shell("add", stdin=json.dumps(chatter(20)))
        assert shell.json(*flags, exits=1)["code"] == "compaction_parked"


def test_resume_prints_the_packet_and_can_stop_a_script(shell, thread):
    thread.patch("/state", goal="Migrate billing", next_step="Dry run")
    assert "Migrate billing" in shell("resume", "--max-tokens", 500, "--check").stdout
    stopped = shell("resume", "--max-tokens", 500, "--check", "--next-tool", "drop", "--risky", exits=8)
    assert "Dry run" in stopped.stdout
    assert "risky_tool" in stopped.stderr


def test_state_is_changed_a_field_at_a_time_and_satisfies_the_gate(shell, thread):
    assert "No state" in shell("state").stderr
    shell("log", "decision", "Keep the ids")
    assert "missing_next_step" in shell("resume", "--max-tokens", 500, "--check", exits=8).stderr
    shell("state", "--goal", "Migrate billing", "--status", "stuck", "--next-step", "Dry run")
    shell("resume", "--max-tokens", 500, "--check")

    changed = shell.json("state", "--status", "", "--context-tokens", 0)
    assert (changed["goal"], changed["status"], changed["context_tokens"]) == ("Migrate billing", None, 0)
    assert shell("state").stdout == (
        "goal\n    Migrate billing\nnext_step\n    Dry run\ncontext_tokens\n    0\ndecisions, seq 1\n    Keep the ids\n"
    )
    assert shell.json("state") == changed


def test_a_context_can_ask_for_honcho(shell, thread, agent):
    thread.say(user("Hi"))
    context = shell.json("context", "--max-tokens", 500, "--honcho")
    assert [omission["part"] for omission in agent.get(f"/contexts/{context['id']}")["omitted"]] == ["honcho"]


def test_a_rollback_says_how_to_undo_it(shell, thread):
    thread.say(*TALK)
    assert shell("rollback", "--to-seq", 1).stderr.endswith("use --to-seq 3.\n")
    assert thread.messages() == TALK[:1]
    shell("rollback", "--to-seq", 3)
    assert thread.messages() == TALK


def test_threads_and_search_cover_the_agent_unless_narrowed(shell, agent):
    agent.thread("a/1").say(user("The parcel is late."), resource="ann")
    agent.thread("b").say(user("Another parcel."))
    assert [line.split()[:2] for line in shell("threads").stdout.splitlines()[1:]] == [["a/1", "ann"], ["b", "-"]]
    assert [item["name"] for item in shell.lines("threads", "--resource", "ann")] == ["a/1"]
    eventually(lambda: len(shell.json("search", "parcel")["items"]) == 2)
    heading, text = shell("search", "late", "parcel", "--thread", "a/1").stdout.splitlines()
    assert (heading.split()[:2], text) == (["thread", "a/1"], "    The parcel is late.")


def test_tail_gives_the_newest_events_or_all_after_a_seq(shell, thread):
    thread.append(activity("decision", "Go."))
    thread.say(*(user(str(number)) for number in range(1010)))

    def seqs(*flags):
        return [event["seq"] for event in shell.lines("tail", *flags)]

    assert seqs() == list(range(1002, 1012))
    assert seqs("--after", 5) == list(range(6, 1012))
    assert seqs("--type", "activity.logged") == [1]
    assert seqs("-n", 0) == []


@pytest.mark.parametrize(
    ("command", "status", "code"),
    [
        ("context", 2, "usage"),
        ("status --thread ..", 2, "usage"),
        ("status --url localhost", 2, "usage"),
        ("status --url {url}/v1/", 2, "usage"),
        ("log decision", 2, "usage"),
        ("log a b --thread t --resource r", 2, "usage"),
        ("add --text a --idempotency-key=", 2, "usage"),
        ("add --role user", 2, "usage"),
        ("add --text a --role asistant", 2, "usage"),
        ("state --expected-seq 0", 2, "usage"),
        ("rollback", 2, "usage"),
        ("add no-such-file", 1, "file_error"),
        ("rollback --to-seq 0", 5, "not_found"),
        ("add --text a --expected-seq 9", 6, "seq_conflict"),
        ("search a --since yesterday", 7, "invalid_request"),
    ],
)
def test_a_failure_has_its_exit_code_and_is_json_for_scripts(shell, command, status, code):
    arguments = command.format(**shell.settings).split()
    assert shell.json(*arguments, exits=status)["code"] == code
    plain = shell(*arguments, exits=status)
    assert (plain.stdout, bool(plain.stderr)) == ("", True)


def test_memories_are_added_listed_corrected_and_forgotten(shell, thread):
    thread.say(user("I live in Munich."))
    quote = shell.json("memories", "list")
    rule = shell.json("memories", "add", "Be", "brief.", "--kind", "rule")
    shell("memories", "correct", quote["id"], "Ann lives in Berlin.")
    shell("memories", "forget", rule["id"])
    assert shell("memories", "list").stdout.splitlines()[1:] == ["    Ann lives in Berlin."]
