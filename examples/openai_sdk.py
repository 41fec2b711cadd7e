"""An agent on the OpenAI SDK, whose only memory is Threadkeep. Run it again on the same thread and it remembers.

    OPENAI_API_KEY=... uv run examples/openai_sdk.py --model gpt-4o-mini "Where is order A-1042?"

OPENAI_BASE_URL picks any OpenAI-compatible endpoint. THREADKEEP_URL and THREADKEEP_API_KEY say where the memory is.
"""

import argparse
import sys

from openai import OpenAI, OpenAIError, pydantic_function_tool
from openai.types.chat import ChatCompletionMessageFunctionToolCall as ToolCall
from pydantic import BaseModel, ValidationError
from threadkeep_client import Thread, Threadkeep, ThreadkeepError


class FindOrder(BaseModel):
    """Get the status of an order."""

    id: str


SYSTEM = "You are a support agent. Look an order up before you say anything about it."
TOOLS = [pydantic_function_tool(FindOrder, name="find_order")]
ORDERS = {"A-1042": "shipped, arrives on Friday"}
MAX_STEPS = 10


def answer(question: str, thread: Thread, model: str) -> str:
    openai = OpenAI()
    new = [{"role": "user", "content": question}]
    for _ in range(MAX_STEPS):
        context = thread.turn(*new, max_tokens=8000, format="openai-chat", system=SYSTEM, tools=TOOLS)
        reply = openai.chat.completions.create(model=model, messages=context.messages, tools=TOOLS).choices[0].message
        # Stored before its tools run: after a crash, the next context says that their outcome is unknown.
        thread.add(reply, context_id=context.id)
        if not reply.tool_calls:
            return reply.content or reply.refusal or ""
        new = [run_tool(call) for call in reply.tool_calls]
    sys.exit(f"The model gave no answer in {MAX_STEPS} steps.")


def run_tool(call: ToolCall) -> dict[str, str]:
    try:
        result = ORDERS.get(FindOrder.model_validate_json(call.function.arguments).id, "no such order")
    except ValidationError as error:
        result = f"error: {error}"
    return {"role": "tool", "tool_call_id": call.id, "content": result}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("question")
    parser.add_argument("--model", required=True)
    parser.add_argument("--thread", default="openai-example")
    options = parser.parse_args()
    try:
        with Threadkeep("support") as memory:
            print(answer(options.question, memory.thread(options.thread), options.model))
    except (ThreadkeepError, OpenAIError) as error:
        sys.exit(f"{type(error).__name__}: {error}")
