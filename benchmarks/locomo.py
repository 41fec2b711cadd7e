"""Evidence recall on LoCoMo (Maharana et al., 2024), through HTTP. Needs the shared data.

uv run --extra embeddings python -m benchmarks.locomo
"""

import json
import statistics
from datetime import UTC, datetime
from importlib.util import find_spec

from benchmarks.recordings import shared_data
from benchmarks.timing import service, settle
from tests.support.api import Agent
from threadkeep.domain import tokens

BUDGET = 2_000
MINILM = "Xenova/all-MiniLM-L6-v2"


def load(agent, sample):
    """One resource, and a thread for each dated part. Returns the dialogue id of each (thread, seq)."""
    conversation, resource, ids = sample["conversation"], sample["sample_id"], {}
    for part, turns in conversation.items():
        if isinstance(turns, list):
            when = datetime.strptime(conversation[f"{part}_date_time"], "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
            messages = [
                {
                    "role": "user" if turn["speaker"] == conversation["speaker_a"] else "assistant",
                    "name": turn["speaker"],
                    "content": " ".join(filter(None, (turn["text"], turn.get("blip_caption")))),
                }
                for turn in turns
            ]
            thread = agent.thread(f"{resource}-{part}")
            thread.say(*messages, resource=resource, occurred_at=when.isoformat())
            ids |= {(thread.name, seq): turn["dia_id"] for seq, turn in enumerate(turns, start=1)}
    return ids


def within_budget(hits):
    """A hit costs its text and its speaker's name."""
    spent = 0
    for hit in hits:
        if (spent := spent + tokens.count(f"{hit['speaker']}: {hit['text']}")) > BUDGET:
            return
        yield hit


def recalls(agent, sample):
    ids = load(agent, sample)
    settle(*(agent.thread(name) for name in {name for name, _ in ids}), agent.resource(sample["sample_id"]))
    for question in sample["qa"]:
        evidence = {id_ for entry in question["evidence"] for id_ in entry.replace(";", " ").split()} & {*ids.values()}
        if question["category"] <= 4 and evidence:
            hits = agent.post("/search", query=question["question"], resource=sample["sample_id"], limit=150)["items"]
            yield [
                len(evidence & {ids[hit["thread"], hit["seq"]] for hit in chosen}) / len(evidence)
                for chosen in (hits[:10], within_budget(hits))
            ]


def report(server, title):
    samples = json.loads(next(shared_data("locomo").glob("*.json")).read_text())
    each = [list(recalls(Agent(server.http), sample)) for sample in samples]
    top, budgeted = map(statistics.mean, zip(*(row for rows in each for row in rows), strict=True))
    spread = ", ".join(f"{statistics.mean(row[0] for row in rows):.1%}" for rows in each)
    print(f"{title}: {sum(map(len, each))} questions, top 10 {top:.1%} ({spread}), in {BUDGET:,} tokens {budgeted:.1%}")


if __name__ == "__main__":
    with service() as running:
        report(running, "Keywords")
    if find_spec("fastembed"):
        with service(embedding_model=MINILM, embedding_query_timeout=60) as running:
            report(running, "With MiniLM")
    else:
        print("With MiniLM: not run, since the extra `embeddings` is not installed")
