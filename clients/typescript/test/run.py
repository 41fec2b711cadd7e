"""Runs the compiled tests and the example in the given folder, against a new service and a scripted model."""

import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.models import Model, Reply, ToolCall
from tests.support.servers import Server, environment, threadkeep


def check_example(node):
    with Model(Reply(calls=[ToolCall("find_order", {"id": "A-1042"})]), "On Friday.", "You asked about it.") as model:
        provider = {"OPENAI_BASE_URL": model.openai_url, "OPENAI_API_KEY": "unused"}
        for question, answer in [("Where is order A-1042?", "On Friday."), ("What did I ask?", "You asked about it.")]:
            assert node("agent-loop.js", "--model", "small", question, **provider) == f"{answer}\n"
    sent = model.requests[-1].messages
    assert [message["role"] for message in sent] == ["system", "user", "assistant", "tool", "assistant", "user"]
    assert sent[3]["tool_call_id"] == sent[2]["tool_calls"][0]["id"]
    assert sent[3]["content"] == "shipped, arrives on Friday"


def main(built):
    with tempfile.TemporaryDirectory() as data, Server("--data-dir", data) as server:
        grant = ("--tenant", "test", "--scope", "read,write,erase,keys")
        key = threadkeep("keys", "create", *grant, "--data-dir", data).stdout.strip()

        def node(*arguments, **variables):
            env = environment(url=server.url, api_key=key) | variables
            done = subprocess.run(["node", *arguments], cwd=built, env=env, capture_output=True, text=True, timeout=120)
            assert done.returncode == 0, done.stdout + done.stderr
            return done.stdout

        print(node("--expose-gc", "--test", "--test-reporter=spec", *built.glob("test/*.test.js")))
        check_example(node)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
