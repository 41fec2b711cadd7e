"""Pydantic AI's messages as `ai-sdk` messages, and back."""

import json
from base64 import b64decode
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import TypeAdapter
from pydantic_ai import messages as pai

from threadkeep_client.adapters import parts
from threadkeep_client.adapters.parts import File, Options, Part
from threadkeep_client.adapters.turns import Message

CONVERSATION = (pai.UserPromptPart, pai.ToolReturnPart, pai.RetryFeedbackPart)
"""The parts of a request that are stored. The others instruct the model, and belong to the framework."""

_OPTIONS = Options("pydantic-ai")
_REPLY_PART: TypeAdapter[pai.ModelResponsePart] = TypeAdapter(pai.ModelResponsePart)
_ITEM: TypeAdapter[pai.MultiModalContent] = TypeAdapter(pai.MultiModalContent)
_URLS = {"image": pai.ImageUrl, "audio": pai.AudioUrl, "video": pai.VideoUrl, "file": pai.DocumentUrl}
_FEEDBACK = "<system_feedback>", "</system_feedback>"
"""The service takes nothing in such an element for the user's own words."""


def encode(messages: Iterable[pai.ModelMessage]) -> list[Message]:
    encoded: list[Message] = []
    for message in messages:
        if isinstance(message, pai.ModelRequest):
            encoded += [_request_message(part) for part in message.parts if isinstance(part, CONVERSATION)]
            continue
        said = [_reply_part(part) for part in message.parts]
        # A provider takes signatures and ids back only from its own replies.
        signed = any("providerOptions" in part or _OPTIONS.is_custom(part) for part in said)
        origin = {"provider_name": message.provider_name, "model_name": message.model_name} if signed else {}
        encoded.append(_OPTIONS.attach({"role": "assistant", "content": parts.content(said)}, origin))
    return [message for message in encoded if message["content"]]


def decode(messages: Iterable[Message]) -> Iterator[pai.ModelMessage]:
    for message in messages:
        said, fields = parts.of(message), _OPTIONS.of(message)
        if message["role"] == "assistant":
            yield pai.ModelResponse([made for part in said if (made := _from_reply_part(part))], **fields)
        elif message["role"] == "tool":
            yield pai.ModelRequest([_tool_return(part) for part in said if part["type"] == "tool-result"])
        elif "cause" in fields:
            feedback = said[0]["text"].removeprefix(_FEEDBACK[0]).removesuffix(_FEEDBACK[1])
            yield pai.ModelRequest([pai.RetryFeedbackPart(feedback, retry=pai.RetryInfo(**fields))])
        else:
            items = _items(said)
            yield pai.ModelRequest([pai.UserPromptPart(items[0] if isinstance(message["content"], str) else items)])


def _request_message(part: pai.UserPromptPart | pai.ToolReturnPart | pai.RetryFeedbackPart) -> Message:
    if isinstance(part, pai.UserPromptPart):
        items = [part.content] if isinstance(part.content, str) else part.content
        return {"role": "user", "content": parts.content(_parts(items, in_result=False))}
    if isinstance(part, pai.RetryFeedbackPart):
        feedback = part.content if isinstance(part.content, str) else json.dumps(part.content, default=str)
        return _OPTIONS.attach({"role": "user", "content": feedback.join(_FEEDBACK)}, {"cause": part.retry.cause})
    value: Any = part.model_response_str(wrap_if_error=False)
    kind = "error-" if part.outcome in ("failed", "retried") else ""
    if part.files:
        kind, value = "content", _parts(part.content_items(mode="str", wrap_if_error=False), in_result=True)
    elif (structured := part.structured_content()) is not None and not isinstance(part.content, str):
        kind, value = kind + "json", structured
    else:
        kind += "text"
    fields = {"tool_kind": part.tool_kind, "outcome": None if part.outcome == "success" else part.outcome}
    result = parts.result(part.tool_call_id, part.tool_name, kind, value)
    return {"role": "tool", "content": [_OPTIONS.attach(result, fields)]}


def _parts(items: Iterable[pai.UserContent], *, in_result: bool) -> list[Part]:
    """A cache point is left out, since a provider takes only a few in one request."""
    said = []
    for item in items:
        if isinstance(item, str | pai.TextContent):
            said.append(parts.text(item if isinstance(item, str) else item.content))
        elif isinstance(item, pai.UploadedFile):
            said.append(_OPTIONS.custom(_ITEM.dump_python(item, mode="json")))
        elif not isinstance(item, pai.CachePoint):
            fields = _ITEM.dump_python(item, mode="json", exclude={"data", "url"})
            unknown = item.kind.removesuffix("-url").replace("document", "application") + "/*"
            place = item.base64 if isinstance(item, pai.BinaryContent) else item.url
            file = File(place, fields.pop("media_type", None) or unknown)
            kept = {name: fields.get(name) or None for name in ("identifier", "vendor_metadata", "force_download")}
            said.append(_OPTIONS.attach(file.part(in_result=in_result), kept))
    return said


def _reply_part(part: pai.ModelResponsePart) -> Part:
    said: Part
    if isinstance(part, pai.TextPart):
        said = parts.text(part.content)
    elif isinstance(part, pai.ThinkingPart):
        said = {"type": "reasoning", "text": part.content}
    elif isinstance(part, pai.ToolCallPart):
        said = parts.call(part.tool_call_id, part.tool_name, part.args_as_dict())
    elif isinstance(part, pai.FilePart):
        said = File(part.content.base64, part.content.media_type).part(in_result=False)
    else:
        return _OPTIONS.custom(_REPLY_PART.dump_python(part, mode="json", exclude={"timestamp"}))
    names = ("id", "signature", "tool_kind", "provider_name", "provider_details")
    fields = _REPLY_PART.dump_python(part, mode="json", include=set(names))
    return _OPTIONS.attach(said, fields, part.provider_name)


def _from_reply_part(part: Part) -> pai.ModelResponsePart | None:
    """None for what another framework's provider made, such as the call of a tool that it ran itself."""
    fields = _OPTIONS.of(part)
    if part["type"] == "text":
        return pai.TextPart(part["text"], **fields)
    if part["type"] == "reasoning":
        return pai.ThinkingPart(part["text"], **fields)
    if part["type"] == "tool-call" and not part.get("providerExecuted"):
        return pai.ToolCallPart.narrow_type(
            pai.ToolCallPart(part["toolName"], part["input"], part["toolCallId"], **fields)
        )
    if (file := File.of(part)) and not file.is_url:
        return pai.FilePart(_binary(file), **fields)
    return _REPLY_PART.validate_python(part["value"]) if _OPTIONS.is_custom(part) else None


def _tool_return(part: Part) -> pai.ToolReturnPart:
    output, fields = part["output"], _OPTIONS.of(part)
    content = _items(output["value"]) if output["type"] == "content" else output.get("value", output.get("reason"))
    fields.setdefault("outcome", "failed" if parts.failed(output) else "success")
    return pai.ToolReturnPart.narrow_type(pai.ToolReturnPart(part["toolName"], content, part["toolCallId"], **fields))


def _items(said: list[Part]) -> list[Any]:
    items: list[Any] = []
    for part in said:
        if part["type"] == "text":
            items.append(part["text"])
        elif (file := File.of(part)) and file.is_url:
            media_type = None if file.media_type.endswith("/*") else file.media_type
            items.append(_URLS[file.kind](file.place, media_type=media_type, **_OPTIONS.of(part)))
        elif file:
            items.append(_binary(file, **_OPTIONS.of(part)))
        elif _OPTIONS.is_custom(part):
            items.append(_ITEM.validate_python(part["value"]))
    return items


def _binary(file: File, **fields: Any) -> pai.BinaryContent:
    return pai.BinaryContent.narrow_type(pai.BinaryContent(b64decode(file.place), media_type=file.media_type, **fields))
