"""The in-process stores, set up as their own documentation shows."""

import asyncio
from contextlib import contextmanager
from typing import Annotated, TypedDict

import asyncpg
from agents.extensions.memory import SQLAlchemySession
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.graph import START, StateGraph, add_messages
from langgraph.graph.message import _messages_delta_reducer
from sqlalchemy.ext.asyncio import create_async_engine


@contextmanager
def agents_sdk(database):
    """Gives a function that adds messages to a `SQLAlchemySession`."""
    engine = create_async_engine("postgresql+asyncpg://", async_creator=lambda: asyncpg.connect(database.owner_url))
    session = SQLAlchemySession("bench", engine=engine, create_tables=True)
    with asyncio.Runner() as runner:
        loop = runner.get_loop()
        yield lambda messages: loop.run_until_complete(session.add_items(messages))
        runner.run(engine.dispose())


def _extend(messages, writes):
    return [*messages, *(message for write in writes for message in write)]


class Whole(TypedDict):
    messages: Annotated[list, add_messages]


class Deltas(TypedDict):
    messages: Annotated[list, DeltaChannel(_messages_delta_reducer)]


class PlainDeltas(TypedDict):
    """Keeps dicts, and so gives up LangChain's message objects and their ids."""

    messages: Annotated[list, DeltaChannel(_extend)]


@contextmanager
def langgraph(database, history):
    """Gives, for each mode, a function that runs one step: a message goes in, and a node that has the state replies."""

    def stepper(name, state, durability):
        graph = StateGraph(state).add_node("reply", lambda _: {"messages": [dict(history[-1])]}, input_schema=state)
        compiled = graph.add_edge(START, "reply").compile(checkpointer=saver)
        config = {"configurable": {"thread_id": name}}

        def step(*messages):
            return compiled.invoke({"messages": [dict(m) for m in messages]}, config, durability=durability)

        step(*history[:-1])
        assert len(step(history[0])["messages"]) == len(history) + 2
        return step

    with PostgresSaver.from_conn_string(database.owner_url) as saver:
        saver.setup()
        modes = {
            f"{state.__name__}, durability {durability}": (state, durability)
            for state in (Whole, Deltas, PlainDeltas)
            for durability in ("async", "exit")
        }
        yield {name: stepper(name, *mode) for name, mode in modes.items()}
