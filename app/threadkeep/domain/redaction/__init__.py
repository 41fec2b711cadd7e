"""Replaces secrets with placeholders. Whatever holds none comes back as the same object, so `is` tells."""

import hmac
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from threadkeep.domain import encoding
from threadkeep.domain.artifacts import Artifact
from threadkeep.domain.event_types.messages import MESSAGE_ADDED
from threadkeep.domain.event_types.records import STRUCTURAL_KEYS
from threadkeep.domain.events import Draft
from threadkeep.domain.fields import JsonObject
from threadkeep.domain.formats import content
from threadkeep.domain.redaction import assignments, scanner
from threadkeep.domain.redaction.custom import Pattern
from threadkeep.domain.redaction.scanner import Span

_STRUCTURE = frozenset(
    ("scope", "cell", "replaces", "kind", "format", "context_id", "artifact", "compactor", "origin", "id", "status")
)
_BY_CALL_ID = ("tool_calls", "reasons")
_MESSAGE_STRUCTURE = frozenset(("role", "type", "id", "call_id", "tool_call_id", "tool_use_id", "approval_request_id"))
_MEDIA_PAYLOADS = frozenset(("source", "data", "url", "image_url", "file", "file_data", "file_url", "input_audio"))
_MEDIA_TYPES = ("image/", "audio/", "video/", "font/", "application/pdf")
_SHORTEST_TOKEN = 16
_TELLING = (*assignments.ENDINGS, "authorization")


@dataclass(frozen=True)
class Redactor:
    key: bytes
    patterns: Sequence[Pattern] = ()

    def body(self, type_: str, body: JsonObject) -> JsonObject:
        """An event's body: its `data`, `summary` and `metadata`."""
        changed = {
            name: self._data(type_, part) if name == "data" and isinstance(part, dict) else self.value(part)
            for name, part in body.items()
        }
        return _unless_same(body, changed)

    def draft(self, draft: Draft) -> Draft:
        body = {"data": draft.data, "summary": draft.summary, "metadata": draft.metadata}
        redacted = self.body(draft.type, body)
        return draft if redacted is body else replace(draft, **redacted)

    def artifact(self, artifact: Artifact) -> Artifact:
        """Only text is redacted: what is declared to be, or reads as UTF-8, or has the mark of UTF-16."""
        raw, media_type = artifact.content, artifact.media_type.lower()
        if media_type.startswith(_MEDIA_TYPES) or raw.startswith(b"%PDF-"):
            return artifact
        codec = encoding.of_artifact(raw)
        try:
            text = raw.decode(codec, "surrogatepass")
        except UnicodeDecodeError:
            redacted = self._bytes(raw) if media_type.startswith("text/") else raw
        else:
            if text[257:262] == "ustar":  # A tar file, which records the size of each member.
                return artifact
            redacted = raw if (clean := self.text(text)) is text else clean.encode(codec, "surrogatepass")
        return artifact if redacted is raw else Artifact(redacted, artifact.media_type)

    def text(self, text: str) -> str:
        if len(text) < _SHORTEST_TOKEN and not self.patterns and ":" not in text and "=" not in text:
            return text
        raw = text.encode(errors="surrogatepass")
        redacted = self._bytes(raw)
        return text if redacted is raw else redacted.decode(errors="surrogatepass")

    def value(self, value: Any, name: str = "", *, in_message: bool = False) -> Any:
        """Any JSON. `name` is the key that it stands under."""
        if isinstance(value, str):
            return (name.lower().endswith(_TELLING) and self._named(name, value)) or self.text(value)
        if isinstance(value, dict):
            return self._object(value, in_message)
        if isinstance(value, list | tuple):
            items = [self.value(item, name, in_message=in_message) for item in value]
            return value if all(new is old for new, old in zip(items, value, strict=True)) else items
        if type(value) is int and assignments.kind_of(name) == "password":
            return self._named(name, str(value)) or value
        return value

    def _data(self, type_: str, data: JsonObject) -> JsonObject:
        of_checkpoint = type_.startswith("checkpoint.")
        changed = dict(data)
        for name, value in data.items():
            if name in (STRUCTURAL_KEYS if of_checkpoint else _STRUCTURE):
                continue
            if of_checkpoint and name in _BY_CALL_ID and isinstance(value, dict):
                changed[name] = _unless_same(value, {id_: self.value(item) for id_, item in value.items()})
            else:
                changed[name] = self.value(value, in_message=type_ == MESSAGE_ADDED.name)
        return _unless_same(data, changed)

    def _object(self, node: JsonObject, in_message: bool) -> JsonObject:
        changed = {}
        for key, item in node.items():
            if not _untouchable(node, key, in_message):
                # As in a list of headers or of a container's variables.
                name = content.string(node.get("name")) if key == "value" else key
                item = self.value(item, name, in_message=in_message and key not in content.ARGUMENT_KEYS)
            changed[key if in_message else self.text(key)] = item
        return _unless_same(node, changed)

    def _named(self, name: str, value: str) -> str | None:
        """The redacted value, if its name is what gives it away."""
        if name.lower().endswith("authorization"):
            raw = value.encode(errors="surrogatepass")
            span = scanner.credentials(raw, 0)
        elif (kind := assignments.kind_of(name)) and assignments.is_secret(
            kind, value, assignments.Form.LITERAL, variable=name.isupper()
        ):
            raw = value.encode(errors="surrogatepass")
            span = Span(0, len(raw), kind)
        else:
            return None
        return span and self._bytes(self._replace(raw, [scanner.named(raw, span)])).decode(errors="surrogatepass")

    def _bytes(self, raw: bytes) -> bytes:
        raw = self._replace(raw, scanner.scan(raw))
        for pattern in self.patterns:
            raw = self._replace(raw, pattern.scan(raw))
        return raw

    def _replace(self, raw: bytes, spans: Iterable[Span]) -> bytes:
        pieces, position = [], 0
        for start, end, kind, quote in spans:
            digest = hmac.digest(self.key, raw[start:end], "sha256")[:6].hex()
            pieces += [raw[position:start], quote, f"{assignments.MARK}{kind}:{digest}]".encode(), quote]
            position = end
        return b"".join([*pieces, raw[position:]]) if pieces else raw


def _untouchable(node: JsonObject, key: str, in_message: bool) -> bool:
    if isinstance(node[key], str) and (content.is_sealed(node, key) or (in_message and key in _MESSAGE_STRUCTURE)):
        return True
    if key == "result":
        return content.kind(node) == "image_generation_call"
    return in_message and key in _MEDIA_PAYLOADS and content.is_media(node)


def _unless_same(old: JsonObject, new: JsonObject) -> JsonObject:
    return old if all(key in old and old[key] is item for key, item in new.items()) else new
