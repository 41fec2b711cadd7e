"""A seeded caller that does to a thread and its resource all that can change a context."""

import random

from tests.support.api import activity, cell, event
from tests.support.histories import generate


def steps(format_, seed, count):
    """For each step: what to do first, as a function of the thread and its resource, and the messages of the turn."""
    chance = random.Random(f"{format_} {seed}")
    messages = [m for m in generate(format_, seed, steps=count * 2) if "content" in m or "type" in m]
    for step in range(count):
        size = chance.choice([0, 1, 1, 2, 3])
        turn, messages = messages[:size], messages[size:]
        yield _change(random.Random(f"{format_} {seed} {step}")), turn


def _change(chance):
    on_resource, name, text = chance.random() < 0.3, f"c{chance.randrange(5)}", f"text {chance.randrange(1000)}"
    back, kind = chance.randint(1, 6), chance.choice(["constraint", "decision", "tool_result"])

    def newest(stream, **filters):
        return [item["seq"] for item in stream.every("/events", **filters)][-back:][:1]

    def observe(thread, resource):
        for seq in newest(thread, type="message.added"):
            source = {"thread": thread.name, "from_seq": max(seq - 8, 1), "through_seq": seq}
            body = {"text": text, "sources": [source], "status": "active"}
            (resource if on_resource else thread).send("POST", "/observations", body)

    def of_either(act):
        return lambda thread, resource: act(resource if on_resource else thread)

    def resolve(stream):
        for item in stream.every("/items")[-back:][:1]:
            stream.append(event("item.resolved", seqs=[item["seq"]]))

    def erase(thread, _):
        for seq in newest(thread):
            thread.agent.post("/erasures", thread=thread.name, seqs=[seq])

    def retract(thread, _):
        for seq in newest(thread, type="message.added"):
            thread.append(event("message.retracted", seq=seq))

    def roll_back(thread, _):
        for seq in newest(thread):
            thread.post("/rollbacks", to_seq=seq)

    changes = [
        (14, lambda *_: None),
        (6, of_either(lambda stream: stream.append(cell(name, text, pinned=back == 1)))),
        (1, of_either(lambda stream: stream.append(event("cell.pinned", scope="notes", cell=name)))),
        (1, of_either(lambda stream: stream.append(event("cell.removed", scope="notes", cell=name)))),
        (1, of_either(lambda stream: stream.put(policy={"max_cells": back}))),
        (2, of_either(lambda stream: stream.post("/document/notes", text=text))),
        (3, of_either(lambda stream: stream.append(activity(kind, text)))),
        (1, of_either(lambda stream: stream.append(*[activity("tool_result", text)] * 50 * back))),
        (1, of_either(resolve)),
        (2, lambda thread, _: thread.patch("/state", next_step=text)),
        (1, lambda thread, _: thread.send("POST", "/compactions", {"keep_tokens": 100})),
        (2, observe),
        (1, retract),
        (1, roll_back),
        (1, erase),
    ]
    return chance.choices([change for _, change in changes], [weight for weight, _ in changes])[0]


def essence(thread, context):
    """All of a context and its receipt but for ids and times."""
    receipt = thread.agent.get(f"/contexts/{context['id']}")
    assert receipt.items() >= {name: context[name] for name in receipt.keys() & context.keys()}.items()
    for name in ("id", "created_at"):
        del receipt[name]
    del receipt["correlation"]["context_id"], receipt["correlation"]["last_event_id"]
    return receipt
