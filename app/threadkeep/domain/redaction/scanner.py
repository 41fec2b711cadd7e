"""Finds secrets in bytes, in one pass.

RE2 finds each lead: a token, or the words that come before a secret. A reader then says where the secret is, if
there is one. Text may be JSON, or JSON within JSON, so no span splits an escape or takes an unpaired quote.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import re2

from threadkeep.domain.redaction import assignments
from threadkeep.domain.redaction.assignments import Form
from threadkeep.domain.redaction.tokens import TOKENS


class Span(NamedTuple):
    start: int
    end: int
    kind: str
    quote: bytes = b""
    """To put around the placeholder, where it replaces a JSON number."""


_OPTIONS = re2.Options()
_OPTIONS.encoding, _OPTIONS.max_mem, _OPTIONS.log_errors = re2.Options.Encoding.LATIN1, 64 << 20, False


def _linear(pattern: str) -> Any:
    return re2.compile(pattern.encode(), _OPTIONS)


def _whole_matches(patterns: Iterable[str]) -> Any:
    """Tells the indexes of the patterns that match all of a text."""
    matcher = re2.Set.FullMatchSet(_OPTIONS)
    for pattern in patterns:
        matcher.Add(pattern.encode())
    matcher.Compile()
    return matcher


PLACEHOLDER = r"\[REDACTED:[a-z0-9_]{1,40}:[0-9a-f]{12}\]"
_QUOTE = r"""(?:\\{0,7}["'])"""
# What ends in a letter or digit and still separates: an escape, a percent-encoded byte, a terminal colour.
_SEPARATOR = r"\\+[nrt]|%[0-9A-F]{2}|(?:\x1b|\\+u001[bB])\[[0-9;]{0,12}m|\\+u[0-9a-fA-F]{4}"
_SEPARATED = re.compile(_SEPARATOR.encode())

_KINDS, _TOKEN_KINDS = list(TOKENS), _whole_matches(TOKENS.values())
_MASKED = re.compile(rb"(?i)x{12}|[_-]your[_-]")
_CAMEL_CASE = re.compile(rb"[a-z]++_?[a-z]*+(?:[A-Z][a-z]{2,}+){3,}")


def _token(text: bytes, start: int, end: int) -> Span | None:
    if separator := _SEPARATED.match(text, start, end):
        start = separator.end()
    token = text[start:end]
    kinds = _TOKEN_KINDS.Match(token)
    if not kinds or _MASKED.search(token) or _CAMEL_CASE.fullmatch(token):
        return None
    return Span(start, end, _KINDS[min(kinds)])


_KEY_LABEL = r"[A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?"
_BREAK = r"(?:\s|\\+[nrt])"
_BASE64 = r"(?:[A-Za-z0-9+/=]|\\+/|\\+u00(?:2[bB]|3[dD]))"
# The body may have headers, line numbers or quoting marks, or be written as adjacent string literals.
_WHOLE_KEY = _linear(
    rf"(?:{_BASE64}|{_BREAK}|[:,.()@>|#*_\x80-\xff]|-[A-Za-z0-9 ]|{_QUOTE}(?:{_BREAK}|\+)+{_QUOTE})*"
    rf"-{{4,6}} ?END {_KEY_LABEL} ?-{{4,5}}"
)
_CUT_KEY = _linear(rf"(?:{_BREAK}+[\w-]+: [\w,-]+)*(?:{_BREAK}*{_BASE64}{{20,}})+")
_KEY_MATERIAL = re.compile(rb"[A-Za-z0-9+/]{16}")


def _private_key(text: bytes, start: int, end: int) -> Span | None:
    body = _WHOLE_KEY.match(text, end) or _CUT_KEY.match(text, end)
    return Span(start, body.end(), "private_key") if body and _KEY_MATERIAL.search(text, end, body.end()) else None


def _text(raw: bytes) -> str:
    return raw.decode(errors="replace")


def _password(text: bytes, start: int, end: int) -> Span | None:
    return None if end - start < 3 or assignments.stands_in(_text(text[start:end])) else Span(start, end, "password")


def _url_password(text: bytes, start: int, end: int) -> Span | None:
    found = _password(text, text.index(b":", start + 1) + 1, end - 1)
    # In `http://host:8080/@name` it is a port and a path.
    return None if found and re.match(rb"\d+/", text[found.start : found.end]) else found


def _curl_password(text: bytes, start: int, end: int) -> Span | None:
    found = _password(text, text.index(b":", start) + 1, end)
    return found if found and b"curl " in text[max(start - 400, 0) : start + 1] else None


_CREDENTIALS = re.compile(
    rb"(?i)(?:(bearer|basic|token|apikey|api-key|key|bot|negotiate|ntlm|dpop|ssws) +)?((?:[\w.~+/=:|-]|\\+/)*[\w+/=-])"
)


def credentials(text: bytes, start: int) -> Span | None:
    """Reads the value of an `Authorization` header."""
    found = _CREDENTIALS.match(text, start, start + 256)
    if not found or len(value := _text(found[2])) < 8 or assignments.stands_in(value):
        return None
    if text[found.end() : found.end() + 1] in (b"(", b"[") or text.startswith(b"...", found.end()):
        return None
    if not assignments.looks_random(value) and not (found[1] and any(map(str.isdigit, value))):
        return None
    if not found[1] and text[found.end() : found.end() + 1] == b" " and value.isupper():
        return None  # The name of a scheme, such as AWS4-HMAC-SHA256.
    whole = _CREDENTIALS.match(text, start) or found
    return Span(*whole.span(2), "authorization")


def _authorization(text: bytes, start: int, end: int) -> Span | None:
    return credentials(text, end)


def _bearer(text: bytes, start: int, end: int) -> Span | None:
    return credentials(text, start)


_NAME_BEFORE = re.compile(rb"[\w-]*")
_ENDING = re.compile(rb"(\w+)(\\*[\"'])?")
_OPENING = re.compile(rb"[bru]?((\\{0,7})([\"']))(?![\s,:\]}]|\)[\s,;:.)\\])")
_UNQUOTED = rb"""(?:[^\s"'`\\,;&]|[,;&](?=[^\s"'`\\=]{1,40}(?:[\s"'`\\]|$)))"""
_SAMPLE, _REST = re.compile(_UNQUOTED + b"{1,256}"), re.compile(rb"""[^\s"'`\\,;&]*""")
_CALL_ENDS = re.compile(rb"\)+(?:[:,;]$|\.[a-z_]{3}|\[)")
_LOOKUP = re.compile(rb"[\w-]+=(?:[A-Za-z_.]+[(\[]|(?:self|settings|config|os|process)\.)")
_LINE_END = re.compile(rb"[ \t]*(?:$|[\r\n#\"]|\\+[nr])")
_LINE_START = re.compile(rb"(?:^|[\n\"]|\\n)[ \t-]*$")
_CLOSING = {quote: re.compile(rb'(?<!\\)(\\*+)(["\n' + quote + rb"])") for quote in (b'"', b"'")}


def _assignment(text: bytes, start: int, end: int) -> Span | None:
    ending, prefix = _ENDING.match(text, start), _NAME_BEFORE.match(text[max(start - 64, 0) : start][::-1])
    if not ending or not prefix:
        return None
    begin = start - prefix.end()
    begin += begin < start and text[begin - 1 : begin + 1] in (b"\\n", b"\\r", b"\\t")
    name = _text(text[begin : ending.end(1)])
    if not (kind := assignments.kind_of(name)):
        return None
    if opening := _OPENING.match(text, end):
        first, last, form = opening.end(), _closing_quote(text, opening), Form.LITERAL
    elif value := _SAMPLE.match(text, end):
        first, last = end, end + len(_without_punctuation(value[0]))
        if ending[2] and b"value" not in text[start:end]:
            # After a quoted name, only a number is a literal.
            digits = re.match(rb"\d{4,}(?![\w.])", value[0])
            return Span(first, first + digits.end(), kind, ending[2]) if digits and kind == "password" else None
        form = _form(text, name, begin, text[ending.end() : end], last)
    else:
        return None
    variable = name.isupper() and b" = " not in text[start:end]
    if not assignments.is_secret(kind, _text(text[first:last]), form, variable=variable):
        return None
    if not opening and last - first >= 256 and (rest := _REST.match(text, last)):
        last = rest.end()
    return Span(first, last, kind)


def _without_punctuation(value: bytes) -> bytes:
    """Drops what closes the sentence or the brackets around an unquoted value."""
    if value.endswith(b"...") or value.startswith((b"<", b"[", b"{", b"(", b"$")):
        return value
    return _CALL_ENDS.split(value, 1)[0].rstrip(b".)]}>")


def _closing_quote(text: bytes, opening: re.Match[bytes]) -> int:
    """Where a quoted value ends. One that is not closed on its line is empty."""
    depth, quote = len(opening[2]), opening[3]
    for found in _CLOSING[quote].finditer(text, opening.end()):
        slashes = len(found[1])
        if found[2] == quote and (quote == b"'" or slashes % (2 * depth + 2) == depth):
            return found.start() if quote == b"'" else found.end() - 1 - depth
        if found[2] == b"\n" or quote == b"'" or slashes % (depth + 1) != depth:
            break
    return opening.end()


def _form(text: bytes, name: str, begin: int, separator: bytes, last: int) -> Form:
    before = text[max(begin - 40, 0) : begin]
    in_code = text[last : last + 1] in (b",", b")") or _LOOKUP.match(text, begin, last)
    if separator == b"=" and not in_code and (name.isupper() or name[0] == "-" or before.endswith((b"?", b"&", b";"))):
        return Form.LITERAL
    if _LINE_END.match(text, last) and _LINE_START.search(before) and separator.strip() != b"=":
        return Form.LINE
    return Form.BARE


_IS = rf"{_QUOTE}?\]?[ \t]*(?:=>|:=|[:=])[ \t]*"
_VALUE_FIELD = rf"{_QUOTE}?,?{_BREAK}{{0,40}}{_QUOTE}?value{_QUOTE}?:[ \t]*"
_USERINFO = r"""[^\s"'`\\<>@:/\[\]]"""

_Reader = Callable[[bytes, int, int], Span | None]
_LEADS: dict[str, _Reader | None] = {
    rf"(?i:{'|'.join(assignments.ENDINGS)})(?:: ?(?:str|string) ?= ?|{_IS}|{_VALUE_FIELD})": _assignment,
    rf"(?:\b|{_SEPARATOR})(?:{'|'.join(TOKENS.values())})": _token,
    rf"(?i:authorization){_IS}{_QUOTE}?": _authorization,
    r"Bearer [\w.~+/=-]{20}": _bearer,
    rf""":(?:\\*/){{2}}{_USERINFO}*:(?:[^\s"'`\\<>@/,]+(?:@[^\s"'`\\<>@/,?]+)*|[\w+/=]+)@""": _url_password,
    rf""" (?:-u|--user)[ =]{_QUOTE}?[\w.@-]+:[^\s"'`\\]+""": _curl_password,
    rf"-{{4,5}} ?BEGIN {_KEY_LABEL} ?-{{4,5}}": _private_key,
    # Passed over whole.
    PLACEHOLDER: None,
    r";base64,[A-Za-z0-9+/]+": None,
}
_ANY_LEAD = _linear("|".join(f"(?:{lead})" for lead in _LEADS))
_READERS, _WHICH_LEAD = list(_LEADS.values()), _whole_matches(_LEADS)


def scan(text: bytes) -> Iterator[Span]:
    """The secrets in order, without overlap."""
    position = 0
    while lead := _ANY_LEAD.search(text, position):
        start, position = lead.span()
        read = _READERS[min(_WHICH_LEAD.Match(text[start:position]) or [-1])]
        if read and (span := read(text, start, position)):
            position = max(position, span.end)
            yield named(text, span)
        elif read is _bearer:
            position = start + len(b"Bearer")


def named(text: bytes, span: Span) -> Span:
    """A token has one placeholder, whatever it is assigned to."""
    kinds = _TOKEN_KINDS.Match(text[span.start : span.end])
    return span._replace(kind=_KINDS[min(kinds)]) if kinds else span
