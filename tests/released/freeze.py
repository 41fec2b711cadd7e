"""Adds this version's samples: `uv run python -m tests.released.freeze`. Those of a release are never rewritten."""

import json
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from tests.support.api import Agent, activity, assistant, cell, event, user
from tests.support.compacting import SUMMARY, settled
from tests.support.models import Model
from tests.support.runs import REFUND_RULE, chatter, exchange
from tests.support.servers import Server, threadkeep

AGENT = "frozen"
VIEWS = ["/events", "/working-memory", "/document", "/observations", "/reflections"]
THREAD_VIEWS = ["/messages", "/state", "/items", "/status", "/compactions", "/handover", "/checkpoints", "/tasks"]
REPEATABLE = {"messages": [user("NUL \0, half a pair \ud83d, and a marmot"), {"z": 1, **assistant("Noted.")}]}


def write_everyday(thread):
    thread.put(resource="ann", metadata={"channel": "mail"})
    thread.send("POST", "/messages", REPEATABLE, key="first").raise_for_status()
    thread.say(*chatter(30), *exchange(1), run_id="run-1")
    thread.patch("/state", goal="Settle", status="busy", next_step="Check", constraints=[REFUND_RULE], context_tokens=9)
    thread.append(event("item.resolved", seqs=[thread.append(activity("blocker", "The printer is jammed"))]))
    thread.append({**activity("tool_result", "A long log"), "data": {"kind": "tool_result", "content": "log " * 5_000}})
    thread.http.post(f"{thread.path}/artifacts", content=b"\0\1\2", headers=thread.headers).raise_for_status()
    thread.append(
        *({**cell(name, f"Text {name}"), "id": f"cell-{name}"} for name in "abcd"),
        cell("e", "Text e", scope="scratch"),
        *(event(f"cell.{verb}", scope="notes", cell=name) for verb, name in (("pinned", "a"), ("unpinned", "b"))),
        event("cell.removed", scope="notes", cell="b"),
        event("cells.summarized", scope="notes", replaces=["c"], cell="cs", text="In short"),
        event("scope.cleared", scope="scratch"),
    )
    thread.put("/document", text="# Draft")
    thread.send("DELETE", "/document").raise_for_status()
    resource = thread.agent.resource("ann")
    resource.post("/document/notes", text="Likes tea")
    sources = [{"thread": thread.name, "from_seq": 2, "through_seq": 3}]
    observed = resource.post("/observations", text="Asks about marmots", status="buffered", sources=sources)["seq"]
    resource.patch(f"/observations/{observed}", status="active")
    resource.post("/reflections", text="Curious", replaces=[observed])
    thread.context(4_000, run_id="run-1")
    thread.say(user("And the refund?"))
    thread.context(4_000, run_id="run-1", query="marmot")
    plan = thread.get("/compaction-plan", keep_tokens=0)["plan"]
    thread.send("POST", "/compactions", {"plan": plan, "candidate_text": "?"})
    thread.post("/compactions", keep_tokens=100)
    thread.post("/resumes", max_tokens=2_000)
    task = thread.post("/tasks", tool="grep", input={"pattern": "refund"})
    thread.patch(f"/tasks/{task['id']}", status="running")
    paused = thread.post("/checkpoints", state={"step": 3}, pending=[])
    claims = f"/checkpoints/{paused['id']}/claims"
    # An open claim would expire, and change the answers.
    thread.patch(f"{claims}/{thread.post(claims)['claim_id']}", status="completed")
    thread.post("/forks", thread="fork")


def write_second_thoughts(thread):
    thread.say(user("Old talk"))
    thread.append(event("messages.cleared"))
    erased, kept = thread.say(user("To be erased")), thread.say(user("Kept"))
    thread.append(event("message.retracted", seq=thread.say(user("Retracted"))))
    thread.say(user("Rolled back"))
    thread.post("/rollbacks", to_seq=kept)
    thread.agent.post("/erasures", thread=thread.name, seqs=[erased])
    thread.agent.thread("erased").say(user("Erased whole"))
    thread.agent.post("/erasures", thread="erased")


def write_by_model(agent, model):
    summarised, observed, revised = (agent.thread(name) for name in ("summarised", "observed", "revised"))
    summarised.say(*chatter(20))
    summarised.post("/compactions", compactor="model", keep_tokens=0)
    settled(summarised)
    observed.put(policy={"observe": True, "window_tokens": 2_000})
    observed.say(*chatter(20))
    settled(observed)
    observed.say(*observed.context(2_000)["messages"] * 2)
    settled(observed)
    revised.put(policy={"update_document": True})
    for document in ("## Home\n- Ann lives in Lisbon.\n",) * 2:
        model.play(json.dumps({"summary": document, "next_step": None, "items": []}))
        revised.say(user("I am Ann and I live in Lisbon."), assistant("Good to know."))
        settled(revised)


def answers(agent):
    """By path below the agent."""
    threads = [f"/threads/{thread['name']}" for thread in agent.every("/threads")]
    paths = [f"{stream}{view}" for stream in ("/resources/ann", *threads) for view in VIEWS]
    paths += [f"{thread}{view}" for thread in threads for view in THREAD_VIEWS]
    paths += ["/threads", "/erasures", *(f"/contexts/{context['id']}" for context in agent.every("/contexts"))]
    return {path: agent.get(path) for path in paths}


def freeze(folder):
    with (
        tempfile.TemporaryDirectory() as scratch,
        Model(then=json.dumps({"summary": SUMMARY, "items": []})) as model,
        Server(data_dir=f"{scratch}/data", key_file=f"{scratch}/key", model_name="m", model_url=model.url) as server,
    ):
        key = Path(scratch, "key").read_text().strip()
        agent = Agent(server.http, AGENT, key)
        write_everyday(agent.thread("everyday"))
        write_second_thoughts(agent.thread("second-thoughts"))
        write_by_model(agent, model)
        folder.mkdir()
        lines = [json.dumps({"path": path, "answer": answer}) for path, answer in answers(agent).items()]
        (folder / "answers.jsonl").write_text("".join(f"{line}\n" for line in lines))
        (folder / "export.jsonl").write_bytes(agent.send("GET", "/export").content)
        (folder / "sample-key").write_text(key)
        threadkeep("backup", folder / "database.dump", data_dir=f"{scratch}/data").check_returncode()


if __name__ == "__main__":
    target = Path(__file__).with_name(version("threadkeep"))
    if target.exists():
        sys.exit(f"{target} is there already. Raise the version first.")
    freeze(target)
