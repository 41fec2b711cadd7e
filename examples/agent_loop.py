"""An agent with one tool, whose only memory is Threadkeep. Run it again on the same thread and it remembers.

    OPENAI_API_KEY=... uv run examples/agent_loop.py --model gpt-4o-mini "Where is order A-1042?"

OPENAI_BASE_URL picks any OpenAI-compatible endpoint. THREADKEEP_URL and THREADKEEP_API_KEY say where the memory is.
"""

import argparse
import json
import os
import sys
from urllib.parse import quote

import httpx

SYSTEM = "You are a support agent. Look an order up before you say anything about it."
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "find_order",
            "description": "Get the status of an order.",
            "parameters": {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]},
        },
    }
]
ORDERS = {"A-1042": "shipped, arrives on Friday"}
MAX_STEPS = 10


def run_tool(call: dict) -> dict:
    try:
        result = ORDERS.get(json.loads(call["function"]["arguments"])["id"], "no such order")
    except (ValueError, KeyError, TypeError):
        result = 'error: the arguments must be {"id": "<order id>"}'
    return {"role": "tool", "tool_call_id": call["id"], "content": result}


def answer(question: str, thread: httpx.Client, provider: httpx.Client, model: str) -> str:
    new = [{"role": "user", "content": question}]
    for _ in range(MAX_STEPS):
        context = post(thread, "turns", messages=new, max_tokens=8000, system=SYSTEM, tools=TOOLS)
        completion = post(provider, "chat/completions", model=model, messages=context["messages"], tools=TOOLS)
        reply = completion["choices"][0]["message"]
        # Stored before its tools run: after a crash, the next context says that their outcome is unknown.
        post(thread, "messages", messages=[reply], context_id=context["id"])
        if not reply.get("tool_calls"):
            return reply["content"]
        new = [run_tool(call) for call in reply["tool_calls"]]
    sys.exit(f"The model gave no answer in {MAX_STEPS} steps.")


def post(client: httpx.Client, path: str, **body: object) -> dict:
    try:
        response = client.post(path, json=body)
    except httpx.TransportError as error:
        sys.exit(f"Cannot reach {client.base_url}: {error}")
    if not response.is_success:
        sys.exit(f"{response.url} answered {response.status_code}: {response.text}")
    return response.json()


def connect(url: str, key: str | None) -> httpx.Client:
    return httpx.Client(base_url=url, headers={"Authorization": f"Bearer {key}"} if key else {}, timeout=120)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("question")
    parser.add_argument("--model", required=True)
    parser.add_argument("--thread", default="example")
    options, env = parser.parse_args(), os.environ
    service = env.get("THREADKEEP_URL", "http://127.0.0.1:8420").rstrip("/")
    thread_url = f"{service}/v1/agents/support/threads/{quote(options.thread, safe='')}"
    with (
        connect(thread_url, env.get("THREADKEEP_API_KEY")) as thread,
        connect(env.get("OPENAI_BASE_URL", "https://api.openai.com/v1"), env.get("OPENAI_API_KEY")) as provider,
    ):
        print(answer(options.question, thread, provider, options.model))


if __name__ == "__main__":
    main()
