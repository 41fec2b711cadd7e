"""A proposed compaction, and how one is read from a model's raw reply."""

import json
import re
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class CandidateItem:
    """A protected item that the candidate accounts for. Without text it is kept as it is."""

    seq: int
    text: str | None = None


@dataclass(frozen=True)
class Candidate:
    summary: str
    next_step: str | None = None
    items: tuple[CandidateItem, ...] = ()


class UnreadableReply(Exception):
    """The reply holds no candidate. `rule` is `empty`, `error_message`, `truncated` or `unreadable`."""

    def __init__(self, rule: str, detail: str) -> None:
        super().__init__(rule, detail)
        self.rule = rule
        self.detail = detail

    def __str__(self) -> str:
        return self.detail


# Strict structured outputs want every property required and no other allowed, so what is optional is nullable.
SCHEMA: dict[str, Any] = {
    "type": "object",
    "properties": {
        "summary": {"type": "string", "description": "What happened, using only facts from the sources."},
        "next_step": {"type": ["string", "null"], "description": "What the agent should do next, or null."},
        "items": {
            "type": "array",
            "description": "One entry for each protected item.",
            "items": {
                "type": "object",
                "properties": {
                    "seq": {"type": "integer"},
                    "text": {"type": ["string", "null"], "description": "Null keeps the item as it is."},
                },
                "required": ["seq", "text"],
                "additionalProperties": False,
            },
        },
    },
    "required": ["summary", "next_step", "items"],
    "additionalProperties": False,
}

_SHAPE = 'Reply with one JSON object: {"summary": "...", "next_step": null, "items": [{"seq": 1, "text": null}]}.'
_MAX_DEPTH = 100
_LANDMARK = re.compile(r'<(?P<closing>/?)(?P<tag>think|thinking|reasoning)>|\{\s*+(?="|\Z)', re.IGNORECASE)
_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[{}\[\]]|,(?=\s*+[}\]])', re.DOTALL)
_SEQ = re.compile(r"\s*+#?([0-9]{1,18})\s*+")
_ERROR_MESSAGE = re.compile(
    r"""[\W_]{0,8}(?:
        (?:(?:api|http|internal|server|connection|network|fatal|unexpected|unknown|unhandled|openai|anthropic)\ ){0,2}
        [\w.]{0,60}(?:error|exception)(?:\ code)?(?:\ \(?\d{3}\)?)?["\]]?\s?(?::|\W*\Z)
      | (?:error|exception|failure)\ (?:(?:while|during|when|in)\ )?
        (?:(?:generat|creat|produc|summari[sz]|call|process|writ|contact|fetch|gett)ing|summari[sz]ation|compaction)
        (?:\ (?:an?|the))?(?:\ (?:summary|handover|response|reply|completion|model|llm|conversation|request))?
        \s?(?::|\W*\Z)
      | (?:summary|summari[sz]ation|compaction)\ (?:generation\ )?(?:failed|error|unavailable)\s?(?::|\W*\Z)
      | (?:could\ not|couldn't)\ (?:generate|produce|create)\ (?:an?\ |the\ )?summary
      | (?:fatal|fehler|erreur|errore|erro|fout|błąd|ошибка|错误|錯誤|エラー|오류|خطأ)\s?(?:[:：]|\W*\Z)
      | traceback\ \(most | !doctype\ html | html> | upstream\ connect\ error
      | (?:http\S{0,4}\ )?(?:[45]\d\d\W{1,3})(?:too\ many|bad\ |internal|service|gateway|unauthorized|forbidden|not\ f)
      | http\S{0,4}\ [45]\d\d\W*\Z
      | (?:the\ )?(?:too\ many\ requests|bad\ gateway|service\ (?:temporarily\ )?unavailable|(?:gateway\ )?timeout
          |(?:request|connection)\ (?:timed\ out|failed|refused|reset)|rate\ limit\ (?:exceeded|reached)
          |(?:(?:server|model)\ (?:is\ )?(?:currently\ )?)?overloaded|invalid\ api\ key|context\ length\ exceeded
          |an?\ (?:\w+\ )?error\ (?:has\ )?occurred|something\ went\ wrong)
        (?:\W*\Z|.{0,80}(?:try\ again|please\ retry))
      | this\ model's\ maximum\ context | you\ exceeded\ your | as\ an\ ai\b | as\ a\ (?:large\ )?language\ model
      | (?:(?:i'm\ |i\ am\ )?sorry|i\ apologi[sz]e|unfortunately)\W{1,3}(?:but\ )?(?:i\b|as\ an|something|an\ error)
      | (?:i\ (?:can't|cannot|won't|am\ (?:unable|not\ able)\ to)|i'm\ (?:unable|not\ able)\ to|unable\ to|failed\ to)
        \ (?:help|assist|comply|summari[sz]e|fulfill?|do\ that|(?:provide|generate|produce)\ (?:\w+\ )?summary)
      | please\ (?:provide|share|paste)\ the\ (?:conversation|text|messages|transcript)
      | (?:es\ tut\ mir\ leid|(?:je\ suis\ )?désolée?|lo\ siento|mi\ dispiace|desculpe|sinto\ muito|przepraszam
          |извините|к\ сожалению|很?抱歉|对不起|申し訳|죄송|عذر|آسف)
        .{0,60}(?:kann|peux|puedo|posso|mogę|могу|无法|不能|できません|없습니다|يمكنني|أستطيع)
    )""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)


def is_error_message(text: str) -> bool:
    """Whether the text opens as a failure or a refusal does. Merely talking about errors does not count."""
    return _ERROR_MESSAGE.match(text.strip()[:400].replace("’", "'")) is not None


def parse_reply(text: str) -> Candidate:
    return _candidate(last_object(text, "summary", _SHAPE))


def last_object(text: str, key: str, shape: str) -> dict[str, Any]:
    """The last with this key, since drafts and echoed examples come before the answer. `shape` says what was wanted."""
    objects, answer = _scan(text)
    values: list[dict[str, Any] | None] = [_decode(source) for source in objects]
    for source, value in zip(objects[::-1], values[::-1], strict=True):
        if value is None and f'"{key}"' in source:
            raise UnreadableReply("unreadable", f"The JSON is malformed. {shape}")
        if value is not None and key in value:
            return value
    if not answer.strip("\ufeff\x00 \t\r\n"):
        raise UnreadableReply("empty", f"The reply is empty. {shape}")
    if is_error_message(answer) or any(value and value.get("error") for value in values):
        raise UnreadableReply("error_message", f"The reply is an error message or a refusal. {shape}")
    raise UnreadableReply("unreadable", f"The reply holds no JSON object with `{key}`. {shape}")


def _scan(text: str) -> tuple[list[str], str]:
    """The outermost JSON objects after any reasoning, and all the text after that reasoning."""
    objects: list[str] = []
    position = answer_start = 0
    while landmark := _LANDMARK.search(text, position):
        if not landmark["tag"]:
            source, position = _object_at(text, landmark.start())
            objects.append(source)
            continue
        position = landmark.end()
        # Some chat templates open the block themselves, so a closing tag may stand alone.
        if not landmark["closing"]:
            closing = re.compile(f"</{landmark['tag']}>", re.IGNORECASE).search(text, position)
            if closing is None:
                raise UnreadableReply("truncated", "The reply ends inside its reasoning. Think less, then answer.")
            position = closing.end()
        objects, answer_start = [], position
    return objects, text[answer_start:]


def _object_at(text: str, start: int) -> tuple[str, int]:
    """The object that opens at `start`, without trailing commas, and where it ends."""
    pieces: list[str] = []
    depth = 0
    for token in _JSON_TOKEN.finditer(text, start):
        if token[0] == ",":
            pieces.append(text[start : token.start()])
            start = token.end()
        elif token[0] in "{[":
            depth += 1
            if depth > _MAX_DEPTH:
                raise UnreadableReply("unreadable", "The JSON is nested too deeply.")
        elif token[0] in "}]":
            depth -= 1
            if depth == 0:
                return "".join(pieces) + text[start : token.end()], token.end()
    raise UnreadableReply("truncated", "The JSON never closes. Write less, and escape quotes in strings.")


def _decode(source: str) -> dict[str, Any] | None:
    try:
        value: dict[str, Any] = json.loads(source, strict=False)
    except ValueError:
        return None
    wrapped = value.get("candidate")
    return wrapped if isinstance(wrapped, dict) and "summary" not in value else value


def _candidate(value: dict[str, Any]) -> Candidate:
    summary, items = value["summary"], value.get("items")
    if not isinstance(summary, str):
        raise UnreadableReply("unreadable", f"`summary` must be a string. {_SHAPE}")
    if not isinstance(items, list | None):
        raise UnreadableReply("unreadable", f"`items` must be a list. {_SHAPE}")
    return Candidate(summary, _optional_text(value, "next_step"), tuple(map(_item, items or ())))


def _item(value: object) -> CandidateItem:
    fields = value if isinstance(value, dict) else {"seq": value}
    seq = fields.get("seq")
    if isinstance(seq, float) and seq.is_integer():
        seq = int(seq)
    digits = _SEQ.fullmatch(str(seq)) if isinstance(seq, int | str) else None
    if digits is None:
        raise UnreadableReply("unreadable", f"Each of `items` needs a whole number as its `seq`. {_SHAPE}")
    return CandidateItem(int(digits[1]), _optional_text(fields, "text"))


def _optional_text(fields: dict[str, Any], name: str) -> str | None:
    text = fields.get(name)
    if not isinstance(text, str | None):
        raise UnreadableReply("unreadable", f"`{name}` must be a string or null. {_SHAPE}")
    return text if text and text.strip() else None
