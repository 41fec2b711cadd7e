"""A faithful compactor, as a step of a scripted model and as a function, and ways to watch the background."""

import json
import re
import threading

from tests.support.api import activity
from tests.support.runs import REFUND_RULE, chatter
from tests.support.servers import eventually

SUMMARY = "The customer asked about the invoice layout and a late delivery, and the assistant left remarks."


def faithful(request):
    seqs = re.findall(r"\d+", re.search(r"## Protected seqs\n(.*)", request.messages[-1]["content"])[1])
    return json.dumps({"summary": SUMMARY, "next_step": None, "items": [{"seq": int(seq)} for seq in seqs]})


def compactor(plan):
    """For THREADKEEP_COMPACTOR. The thread's own words can make it fail."""
    if "please crash" in plan["prompt"]["user"]:
        raise RuntimeError(plan["prompt"]["user"])
    if "please hang" in plan["prompt"]["user"]:
        threading.Event().wait()
    return {"summary": SUMMARY, "items": [{"seq": item["seq"]} for item in plan["protected"]]}


def queue(thread, *messages):
    """Fills the thread and queues it for the model. Returns the end of the range."""
    thread.append(activity("constraint", REFUND_RULE))
    thread.say(*chatter(20), *messages)
    response = thread.send("POST", "/compactions", {"compactor": "model", "keep_tokens": 0})
    assert (response.status_code, response.json().get("outcome")) == (202, "queued"), response.text
    return response.json()["through_seq"]


def settled(thread):
    """The thread's attempts, once no job is left."""
    eventually(lambda: not thread.get("/jobs")["items"], 60)
    return thread.every("/compactions")


def job(thread, check):
    return eventually(lambda: next(filter(check, thread.get("/jobs")["items"]), None))


def outcomes(attempts):
    """The outcome of each, or the first rule that it broke."""
    return [attempt["findings"][0]["rule"] if attempt["findings"] else attempt["outcome"] for attempt in attempts]
