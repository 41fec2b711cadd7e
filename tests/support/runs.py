"""Made-up histories for tests of long runs."""

import json

from tests.support.api import assistant, user

REFUND_RULE = "Never refund more than 50 EUR"
_TOPICS = ("the invoice layout", "a late delivery", "the tax report", "a broken export", "the price list")


def chatter(count, start=0):
    """Messages that alternate between the user and the assistant."""
    messages = []
    for n in range(start, start + count):
        topic = _TOPICS[n % len(_TOPICS)]
        if n % 2 == 0:
            messages.append(
                user(f"Could you look into {topic} for order ORD-{7000 + n}? The customer wrote again today.")
            )
        else:
            messages.append(
                assistant(f"I checked {topic} and left a remark on the order, so the team can follow it up.")
            )
    return messages


def exchange(n):
    """A tool call and its result."""
    function = {"name": "read_file", "arguments": json.dumps({"path": f"src/billing/part_{n}.py"})}
    lines = "\n".join(f"    total = total + price * quantity  # step {word}" for word in "abcdefgh")
    return [
        {
            "role": "assistant",
            "content": None,
            "tool_calls": [{"id": f"call_{n}", "type": "function", "function": function}],
        },
        {"role": "tool", "tool_call_id": f"call_{n}", "content": f"def charge(price, quantity):\n{lines}"},
    ]
