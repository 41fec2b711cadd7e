"""Judges a value by the name it is given. Code and docs give such names to much that is no secret."""

import re
from enum import Enum, auto

MARK = "[REDACTED:"
ENDINGS = ("password", "passwd", "passphrase", "pass", "pwd", "secret", "token", "key", "key_base", "auth")
"""Every name that `kind_of` accepts ends in one of these."""


class Form(Enum):
    LITERAL = auto()
    """Certainly text: it is quoted, or stands in a URL, a flag or an environment variable."""
    LINE = auto()
    """Unquoted and alone on its line, as in YAML."""
    BARE = auto()
    """Unquoted, and so as likely to be code or prose."""


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_SECRET_KEYS = _set(
    "api access secret private signing encryption master account auth license app subscription admin service shared"
    " client consumer hmac jwt role"
)
_PLAIN_KEYS = _set("public pub publishable cache primary foreign partition sort idempotency gpg object s3 site storage")
_PLAIN_TOKENS = _set(
    "page next prev continuation pagination cursor sync resume idempotency cancel cancellation request change lock"
    " eos bos pad unk sep cls mask start end stop special last first current"
)
_LOGINS = _set("db database mysql pg postgres redis mongo smtp mail email ftp ssh admin root user proxy auth login")
_STOCK = _set(
    "password passwords passwd passphrase pass pwd pw secret token key api apikey access auth credentials user username"
    " my the a an new old current raw plain hashed hash encoded encrypted some other test testing fake mock bad wrong"
    " invalid valid incorrect correct default value here db admin client foo bar baz abc str string bytes int uint"
    " bool boolean text char varchar utf base sha md any object none null nil undefined true false yes no empty unset"
    " not set required optional hidden masked redacted removed missing unknown prompt input field change me reset"
    " confirm forgot enter type name id env file is be must of to for and or in your unchanged disabled enabled"
    " tiger"  # The password in the manuals of many databases.
)
_WORD = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+")
_STAND_IN = re.compile(
    r"^(?:\$[{(]|\$[A-Za-z_]+$|\$[A-Z_][A-Z0-9_]*(?:$|/)|\$env:|[<\[{(].*[>\]})]$|\{\{|#\{|%[(s]|%\w+%$|!\w+$|\w+://)"
    r"|^(?:~|\.{1,2})?/[a-z_.-]+(?:/|$)|^[A-Z]+(?:_[A-Z]+\d*)+$|^\W+$|\$\{|\{\w*\}|\*\*\*|\.\.\.|…|^arn:"
    r"|^<\w+>|^\+[\w.()]+\+$|^[*(]+[a-z]+[*)]+$|(?:a-z|A-Z|0-9|a-f|A-F)[^\]]{0,20}\][{+*]"
    r"|(?i:xxxx|^xxx$|^your|(?:^|[ _-])(?:your|example|placeholder|dummy|todo|insert|replace)(?:$|[ _-])|^changeme$)"
)
_GLUED = re.compile(r"(?:my|test|new|old|fake|wrong|bad|some|db|user)(?:pass|password|pwd|secret|token|key|apikey)")
_CODE = re.compile(r"[*&@:!-]{0,2}[A-Za-z_$][\w$]*(?:(?:\.|\?\.|->|::)[A-Za-z_$]\w*)*[?!:]?")
_CALL = re.compile(r"[*&@!]?[A-Za-z_$][\w$.:>?-]*[(\[<]")
_NAME = re.compile(r"[\W_]{0,2}(?:(?:[A-Z]?[a-z]{2,}+|[A-Z]{2,}+|[A-Za-z](?![A-Za-z]))\d{0,3}+[_.:/?>!-]{0,2}+)++\d*")
_DIGIT, _SYMBOL = re.compile(r"\d"), re.compile(r"[!@#$%^&*+~]")


def kind_of(name: str) -> str | None:
    """What kind of secret a variable, key or header of this name holds, if any."""
    if not name.lower().endswith(ENDINGS):
        return None
    words = ["", ""] + [word.lower() for word in _WORD.findall(name[-64:])]
    qualifier, last = words[-2:]
    if last.endswith(("password", "passwd", "passphrase")) or (last == "pwd" and name != "PWD"):
        return "password"
    if last == "pass":
        return "password" if qualifier in _LOGINS or (qualifier and name.isupper()) else "token"
    if last.endswith("secret") or (qualifier, last) == ("key", "base"):
        return "secret"
    if last.endswith("token"):
        return None if qualifier in _PLAIN_TOKENS or "public" in words else "token"
    if last.endswith("key") and (last[:-3] or qualifier) in _SECRET_KEYS:
        return "key"
    if last == "key" and qualifier and name.isupper() and _PLAIN_KEYS.isdisjoint(words):
        return "token"
    return "token" if last == "auth" else None


def stands_in(value: str) -> bool:
    """A reference, a template, a mask or a word such as `required`, where a secret could be."""
    if MARK in value or _STAND_IN.search(value) or _GLUED.fullmatch(value):
        return True
    if _SYMBOL.search(value) or len(_DIGIT.findall(value)) > 1:
        return value.rstrip("0123456789") in ("bytes", "uint", "int", "base", "sha")
    words = _WORD.findall(value)
    return bool(words) and all(word.lower().rstrip("0123456789") in _STOCK for word in words)


def is_secret(kind: str, value: str, form: Form, *, variable: bool = False) -> bool:
    """`variable` says that the name is that of an environment variable."""
    value = value[:256]
    if len(value) < {"password": 4, "token": 12}.get(kind, 8) or stands_in(value):
        return False
    if form is not Form.LITERAL and _CALL.match(value):
        return False
    if kind == "password":
        return _is_password(value, form)
    if not value.isascii() or len(value.split()) > 1:
        return False
    if looks_random(value):
        return True
    if form is Form.BARE or (form is Form.LINE and _CODE.fullmatch(value)):
        return False
    return kind != "token" and (variable or len(_DIGIT.findall(value)) > 1)


def looks_random(value: str) -> bool:
    """Not made of words, as the names in code are."""
    if not _NAME.fullmatch(value):
        return any(map(str.isalpha, value))
    words = _WORD.findall(value)
    choppy = len(words) > 3 and sum(map(len, words)) < 3.2 * len(words) and not value.islower()
    return choppy or sum(w[-1].isdigit() for w in words) > 2


def _is_password(value: str, form: Form) -> bool:
    digits = bool(_DIGIT.search(value))
    if len(words := value.lower().split()) > 1:
        # A passphrase, unless it reads as a label or a message.
        return (digits or (len(words) > 2 and value.islower() and value.isascii())) and not (
            "password" in value.lower() or value.endswith((".", ":")) or sum(word in _STOCK for word in words) > 1
        )
    if form is Form.LITERAL:
        return digits or value.isascii()
    if len(value) < 6:
        return False
    if not _CODE.fullmatch(value):
        return digits or bool(_SYMBOL.search(value)) or (form is Form.LINE and value.isascii() and "-" in value)
    if looks_random(value):
        return True
    if re.search(r"[._>:]", value):
        return form is Form.LINE and len(_DIGIT.findall(value)) > 1
    return digits or (form is Form.LINE and len(value) > 7 and value.islower() and "pass" not in value)
