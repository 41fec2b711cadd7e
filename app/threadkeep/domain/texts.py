"""What an event says, as plain text, and what it weighs in tokens."""

from threadkeep.domain import jsontext, tokens
from threadkeep.domain.events import Draft, Event
from threadkeep.domain.formats import content, is_tool_result


def text_of(event: Event | Draft) -> str:
    """Readable text only: no media, signatures or ids. Empty for an erased event."""
    data = event.data
    if event.type == "message.added":
        return "\n".join(content.readable(data.get("message", {})))
    if event.type == "activity.logged":
        body = data.get("content")
        body = body if body is None or isinstance(body, str) else jsontext.dumps(body)
        return "\n".join(filter(None, (event.summary, body)))
    return data.get("text") or event.summary or ""


def tokens_of(draft: Draft) -> int:
    if draft.type == "message.added":
        return content.size(draft.data["message"])
    return tokens.count(text) if (text := text_of(draft)) else 0


def speaker(event: Event) -> str:
    """Where the text came from, in our own words."""
    if event.type != "message.added":
        return "activity" if event.type == "activity.logged" else event.type
    message = event.data.get("message", {})
    if is_tool_result(message):
        return "tool result"
    role = message.get("role")
    return f"{role} message" if role in ("user", "system", "developer") else "assistant message"
