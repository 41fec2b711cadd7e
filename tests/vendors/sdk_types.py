"""Walks the types of OpenAI's and Anthropic's SDKs, which check nothing at run time."""

from collections.abc import Iterable, Sequence
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Literal, Required, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel
from typing_extensions import is_typeddict

_SCALARS = {str: "c1", int: 1, float: 1.0, bool: True, NoneType: None, object: {}}


def members(type_):
    """Of a union, without the wrappers around them."""
    if get_origin(type_) in (Annotated, Required):
        return members(get_args(type_)[0])
    if get_origin(type_) in (Union, UnionType):
        return [member for argument in get_args(type_) for member in members(argument)]
    return members(type_.__value__) if hasattr(type_, "__value__") else [type_]


@cache
def fields(type_):
    """Each with its type, and whether it is required."""
    if is_typeddict(type_):
        hints = get_type_hints(type_, include_extras=True)
        return {name: (hint, get_origin(hint) is Required) for name, hint in hints.items()}
    type_.model_rebuild()
    return {name: (field.annotation, field.is_required()) for name, field in type_.model_fields.items()}


def kind(type_):
    return get_args(members(fields(type_)["type"][0])[0])[0]


def sample(type_):
    """The least that a request can hold. Of a reply's class, what `model_dump` gives: a null for each field unset."""
    type_ = members(type_)[0]
    if get_origin(type_) is Literal:
        return get_args(type_)[0]
    if is_typeddict(type_):
        return {name: sample(hint) for name, (hint, required) in fields(type_).items() if required or name == "type"}
    if isinstance(type_, type) and issubclass(type_, BaseModel):
        return {name: sample(hint) if required else None for name, (hint, required) in fields(type_).items()}
    if _is_list(type_):
        return [sample(get_args(type_)[0])]
    return _SCALARS.get(type_, {})


def fits(value, type_):
    return any(_fits(value, member) for member in members(type_))


def _fits(value, type_):
    if get_origin(type_) is Literal:
        return value in get_args(type_)
    if is_typeddict(type_):
        known = fields(type_)
        return (
            isinstance(value, dict)
            and all(name in value for name, (_, required) in known.items() if required)
            and all(name in known and fits(item, known[name][0]) for name, item in value.items())
        )
    if _is_list(type_):
        return isinstance(value, list) and all(fits(item, get_args(type_)[0]) for item in value)
    plain = get_origin(type_) or type_
    return isinstance(plain, type) and isinstance(value, (int, float) if plain is float else plain)


def _is_list(type_):
    origin = get_origin(type_)
    return origin in (list, Iterable, Sequence) or getattr(origin, "__name__", "") == "SequenceNotStr"
