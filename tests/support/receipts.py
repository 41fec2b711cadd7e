"""Readings of a context, for tests that look into one."""

import json


def text_of(context):
    return json.dumps([context["system"], context["messages"]], ensure_ascii=False)


def omitted(thread, context):
    """The seqs that its receipt lists as left out, by reason."""
    receipt = thread.agent.get(f"/contexts/{context['id']}")
    return {entry["reason"]: entry["seqs"] for entry in receipt["omitted"]}
