"""The same small agent in each framework. `persistent` says whether the framework keeps the conversation too."""

import asyncio
from contextlib import aclosing, suppress

import pydantic_ai
from google.adk.agents import LlmAgent, RunConfig
from google.adk.agents.run_config import StreamingMode
from google.adk.apps import App as AdkApp
from google.adk.runners import Runner
from google.adk.sessions import InMemorySessionService
from google.genai.types import Content, Part
from langchain.agents import create_agent
from langchain_core.messages import AIMessageChunk, SystemMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from threadkeep_client.adk import ThreadkeepPlugin
from threadkeep_client.langchain import ThreadkeepMiddleware
from threadkeep_client.pydantic_ai import ThreadkeepMemory

SYSTEM = "Be brief."


def find_order(id: str) -> str:
    """Get the status of an order."""
    return f"{id} has shipped."


class App:
    thread = "ticket"

    def ask(self, question):
        return asyncio.run(self.run(question))

    def ask_streaming(self, question):
        async def read():
            return "".join([text async for text in self.stream(question)])

        return asyncio.run(read())

    def abort(self, question):
        """Cancels the run at its first words, as a web server does when its client goes away."""

        async def read():
            async with aclosing(self.stream(question)) as stream:
                async for _ in stream:
                    asyncio.current_task().cancel()

        with suppress(asyncio.CancelledError):
            asyncio.run(read())


class LangChain(App):
    config = {"configurable": {"thread_id": "ticket"}}  # noqa: RUF012

    def __init__(self, agent, persistent, llm=None, **options):
        memory = ThreadkeepMiddleware(agent, resource="ann", **options)
        llm = llm or ChatOpenAI(model="scripted", max_retries=0)
        self.graph = self.build(llm, memory, InMemorySaver() if persistent else None)

    def build(self, llm, memory, checkpointer):
        return create_agent(llm, [find_order], system_prompt=SYSTEM, middleware=[memory], checkpointer=checkpointer)

    def ask(self, question):
        return self.graph.invoke({"messages": [("user", question)]}, self.config)["messages"][-1].text

    async def stream(self, question):
        async for chunk, _ in self.graph.astream(
            {"messages": [("user", question)]}, self.config, stream_mode="messages"
        ):
            if isinstance(chunk, AIMessageChunk) and chunk.text:
                yield chunk.text

    def kept(self):
        return self.graph.get_state(self.config).values["messages"]


class LangGraph(LangChain):
    def build(self, llm, memory, checkpointer):
        def prompt(state):
            return [SystemMessage(SYSTEM), *state["messages"]]

        graph = StateGraph(MessagesState)
        graph.add_node(
            "model", prompt | memory.wrap(llm.bind_tools([find_order])) | (lambda reply: {"messages": reply})
        )
        graph.add_node("tools", ToolNode([find_order]))
        graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
        return graph.compile(checkpointer)


class PydanticAI(App):
    def __init__(self, agent, persistent, llm="openai-chat:scripted", **options):
        memory = ThreadkeepMemory(agent, **options)
        self.agent = pydantic_ai.Agent(llm, instructions=SYSTEM, tools=[find_order], capabilities=[memory])
        self.persistent, self.history = persistent, []

    def options(self):
        history = self.history if self.persistent else None
        return {"conversation_id": self.thread, "user_id": "ann", "message_history": history}

    async def run(self, question):
        result = await self.agent.run(question, **self.options())
        self.history = result.all_messages()
        return result.output

    async def stream(self, question):
        async with self.agent.run_stream(question, **self.options()) as result:
            async for text in result.stream_text(delta=True, debounce_by=None):
                yield text
        self.history = result.all_messages()

    def kept(self):
        return self.history


class Adk(App):
    thread = "ann:ticket"

    def __init__(self, agent, persistent, root=None, **options):
        root = root or LlmAgent(name="support", model="gemini-scripted", instruction=SYSTEM, tools=[find_order])
        self.app = AdkApp(name="shop", root_agent=root, plugins=[ThreadkeepPlugin(agent, **options)])
        self.sessions = InMemorySessionService() if persistent else None

    def events(self, question, **config):
        runner = Runner(
            app=self.app, session_service=self.sessions or InMemorySessionService(), auto_create_session=True
        )
        message = Content(role="user", parts=[Part(text=question)] if isinstance(question, str) else question)
        events = runner.run_async(
            user_id="ann", session_id="ticket", new_message=message, run_config=RunConfig(**config)
        )
        return aclosing(events)

    async def run(self, question):
        async with self.events(question) as events:
            async for event in events:
                if event.is_final_response() and event.content:
                    return event.content.parts[0].text
        return None

    async def stream(self, question):
        async with self.events(question, streaming_mode=StreamingMode.SSE) as events:
            async for event in events:
                if event.partial and (text := event.content.parts[0].text):
                    yield text

    def session(self):
        return asyncio.run(self.sessions.get_session(app_name="shop", user_id="ann", session_id="ticket"))

    def kept(self):
        return self.session().events


def stored(memory, app):
    """The thread's messages, each as (who, text)."""
    said = []
    for message in memory.thread(app.thread).messages():
        body = message.get("content", message.get("parts"))
        for part in [{"text": body}] if isinstance(body, str) else body:
            if "functionCall" in part or "input" in part:
                said.append(("call", part.get("toolName") or part["functionCall"]["name"]))
            elif "functionResponse" in part or "output" in part:
                output = part.get("output") or {"value": str(*part["functionResponse"]["response"].values())}
                said.append(("result", output["value"]))
            elif part.get("type", "text") == "text" and "text" in part:
                said.append((message["role"].replace("model", "assistant"), part["text"]))
    return said
