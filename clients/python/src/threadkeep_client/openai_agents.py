"""Memory for the OpenAI Agents SDK. It needs the `openai-agents` extra."""

import asyncio
import logging
from collections.abc import AsyncIterator
from typing import Any

from agents import (
    AgentOutputSchemaBase,
    FunctionTool,
    Handoff,
    Model,
    ModelResponse,
    ModelSettings,
    ModelTracing,
    MultiProvider,
    SessionSettings,
    Tool,
    TResponseInputItem,
    UserError,
)
from agents.items import TResponseStreamEvent
from agents.memory.session import await_session_mutation
from agents.memory.session_settings import coerce_session_settings, resolve_session_limit

from threadkeep_client.client import Threadkeep
from threadkeep_client.streams import Thread

__all__ = ["ThreadkeepSession"]

_log = logging.getLogger(__name__)

# Parallel tool results may be stored in another order than the runner's.
_REORDERED_ITEMS = 200
# What the SDK's `Model` implements itself, so that `__getattr__` would never pass it on.
_MODEL_HOOKS = (
    "get_default_model_settings",
    "get_retry_advice",
    "close",
    "_get_request_settings",
    "_cleanup_on_run_end",
)


class ThreadkeepSession:
    """The SDK's `Session`, kept in a thread.

    Its calls run in worker threads. It is therefore bound to no event loop, and serves one `asyncio.run` after another.
    """

    def __init__(
        self,
        thread: str,
        *,
        agent: str,
        base_url: str | None = None,
        api_key: str | None = None,
        resource: str | None = None,
        session_settings: SessionSettings | dict[str, Any] | None = None,
    ) -> None:
        self.session_id = thread
        self.session_settings = None if session_settings is None else coerce_session_settings(session_settings)
        self._client = Threadkeep(agent, base_url, api_key)
        self.thread = self._client.thread(thread, resource)

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        return await asyncio.to_thread(self.thread.messages, last=resolve_session_limit(limit, self.session_settings))

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        if items:
            added = await await_session_mutation(asyncio.to_thread(self.thread.add, *items, format="openai-responses"))
            # The SDK's protocol returns nothing, so the log is the only place for these.
            for warning in added.warnings or ():
                _log.warning("Thread %r: %s", self.session_id, warning.detail)

    async def pop_item(self) -> TResponseInputItem | None:
        item: TResponseInputItem | None = await await_session_mutation(asyncio.to_thread(self.thread.pop))
        return item

    async def clear_session(self) -> None:
        await await_session_mutation(asyncio.to_thread(self.thread.clear))

    async def close(self) -> None:
        self._client.close()

    def budgeted(
        self, model: Model | str, max_tokens: int, *, recall: bool = False, token_scale: float | None = None
    ) -> Model:
        """Wraps an agent's model, so that each call gets a context of the thread in place of its whole history.

        The instructions, tools, handoffs and output schema count towards `max_tokens`. With `recall`, the context adds
        what a search for the user's newest message finds.
        """
        inner = MultiProvider().get_model(model) if isinstance(model, str) else model
        return _BudgetedModel(inner, self.thread, max_tokens, recall, token_scale)


class _BudgetedModel(Model):
    """A `call_model_input_filter` would not do: it sees no tools, and a streamed run stores its input only after it."""

    def __init__(self, model: Model, thread: Thread, max_tokens: int, recall: bool, token_scale: float | None) -> None:
        self._model, self._thread = model, thread
        self._max_tokens, self._recall, self._token_scale = max_tokens, recall, token_scale
        vars(self).update({hook: getattr(model, hook) for hook in _MODEL_HOOKS if hasattr(model, hook)})

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_model"), name)

    async def get_response(
        self,
        system_instructions: str | None,
        input: str | list[TResponseInputItem],
        model_settings: ModelSettings,
        tools: list[Tool],
        output_schema: AgentOutputSchemaBase | None,
        handoffs: list[Handoff],
        tracing: ModelTracing,
        **rest: Any,
    ) -> ModelResponse:
        definitions = _definitions(tools, output_schema, handoffs)
        context = await asyncio.to_thread(self._context, system_instructions, input, definitions)
        return await self._model.get_response(
            None, context, model_settings, tools, output_schema, handoffs, tracing, **rest
        )

    async def stream_response(
        self,
        system_instructions: str | None,
        input: str | list[TResponseInputItem],
        model_settings: ModelSettings,
        tools: list[Tool],
        output_schema: AgentOutputSchemaBase | None,
        handoffs: list[Handoff],
        tracing: ModelTracing,
        **rest: Any,
    ) -> AsyncIterator[TResponseStreamEvent]:
        definitions = _definitions(tools, output_schema, handoffs)
        context = await asyncio.to_thread(self._context, system_instructions, input, definitions)
        events = self._model.stream_response(
            None, context, model_settings, tools, output_schema, handoffs, tracing, **rest
        )
        try:
            async for event in events:
                yield event
        finally:
            if close := getattr(events, "aclose", None):
                await close()

    def _context(self, system: str | None, input: str | list[Any], tools: list[dict[str, Any]]) -> list[Any]:
        items = [{"role": "user", "content": input}] if isinstance(input, str) else input
        if items and not self._ends_with(items[-1]):
            raise UserError(
                f"The run's newest item is not in thread {self._thread.name!r}, so the model would not see it. "
                "Run a budgeted model with its session, and not after a handoff that rewrites the history."
            )
        return self._thread.context(
            self._max_tokens,
            system=system,
            tools=tools,
            format="openai-responses",
            query=_question(items) if self._recall else None,
            token_scale=self._token_scale,
        ).messages

    def _ends_with(self, item: dict[str, Any]) -> bool:
        # Texts are not compared, because the service may have redacted the stored one.
        return any(
            all(stored.get(key) == item.get(key) for key in ("role", "call_id"))
            for last in ((1, _REORDERED_ITEMS) if "call_id" in item else (1,))
            for stored in self._thread.messages(last=last)
        )


def _definitions(
    tools: list[Tool], output_schema: AgentOutputSchemaBase | None, handoffs: list[Handoff]
) -> list[dict[str, Any]]:
    """What the model is sent beside the context. A tool that the provider hosts is known only by name."""
    described = [
        (tool.name, tool.description, tool.params_json_schema)
        if isinstance(tool, FunctionTool)
        else (tool.name, "", {})
        for tool in tools
    ]
    described += [(handoff.tool_name, handoff.tool_description, handoff.input_json_schema) for handoff in handoffs]
    if output_schema and not output_schema.is_plain_text():
        described.append((output_schema.name(), "", output_schema.json_schema()))
    return [
        {"type": "function", "name": name, "description": description, "parameters": schema}
        for name, description, schema in described
    ]


def _question(items: list[Any]) -> str | None:
    content = next((item["content"] for item in reversed(items) if item.get("role") == "user"), "")
    text = content if isinstance(content, str) else " ".join(part.get("text", "") for part in content)
    return text.strip() or None
