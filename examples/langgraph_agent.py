"""A LangGraph agent whose only memory is Threadkeep. Run it again on the same thread and it remembers.

    OPENAI_API_KEY=... uv run examples/langgraph_agent.py --model gpt-4o-mini "Where is order A-1042?"

OPENAI_BASE_URL picks any OpenAI-compatible endpoint. THREADKEEP_URL and THREADKEEP_API_KEY say where the memory is.
"""

import argparse
import sys
from itertools import takewhile

from langchain_core.messages import convert_to_openai_messages
from langchain_core.tools import tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langchain_openai import ChatOpenAI
from langgraph.errors import GraphRecursionError
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from openai import OpenAIError
from threadkeep_client import Thread, Threadkeep, ThreadkeepError

SYSTEM = "You are a support agent. Look an order up before you say anything about it."
ORDERS = {"A-1042": "shipped, arrives on Friday"}


@tool
def find_order(id: str) -> str:
    """Get the status of an order."""
    return ORDERS.get(id, "no such order")


def build_graph(thread: Thread, model: ChatOpenAI) -> CompiledStateGraph:
    """The state holds only this run's messages. The model reads the thread, so the graph needs no checkpointer."""
    schemas = [convert_to_openai_tool(find_order)]

    def call_model(state: MessagesState) -> MessagesState:
        # The question, or the tool results since the model last spoke.
        new = list(takewhile(lambda message: message.type != "ai", reversed(state["messages"])))[::-1]
        context = thread.turn(
            *convert_to_openai_messages(new), max_tokens=8000, format="openai-chat", system=SYSTEM, tools=schemas
        )
        reply = model.bind_tools(schemas).invoke(context.messages)
        thread.add(convert_to_openai_messages(reply), context_id=context.id)
        return {"messages": [reply]}

    graph = StateGraph(MessagesState)
    graph.add_node("model", call_model)
    graph.add_node("tools", ToolNode([find_order]))
    graph.add_edge(START, "model")
    graph.add_conditional_edges("model", tools_condition)
    graph.add_edge("tools", "model")
    return graph.compile()


def answer(question: str, thread: Thread, model: str) -> str:
    message = {"role": "user", "content": question}
    state = build_graph(thread, ChatOpenAI(model=model)).invoke({"messages": [message]}, {"recursion_limit": 20})
    return state["messages"][-1].text


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("question")
    parser.add_argument("--model", required=True)
    parser.add_argument("--thread", default="langgraph-example")
    options = parser.parse_args()
    try:
        with Threadkeep("support") as memory:
            print(answer(options.question, memory.thread(options.thread), options.model))
    except (ThreadkeepError, OpenAIError, GraphRecursionError) as error:
        sys.exit(f"{type(error).__name__}: {error}")
