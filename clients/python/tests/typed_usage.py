"""What a user's type checker must see. mypy checks this file, and nothing runs it."""

from typing import assert_type

from agents import Session
from threadkeep_client import AsyncThreadkeep, Threadkeep, models
from threadkeep_client.openai_agents import ThreadkeepSession


async def usage() -> Session:
    assert_type(Threadkeep("a").thread("t").context(8000), models.Context)
    assert_type(await AsyncThreadkeep("a").thread("t").context(8000), models.Context)
    assert_type(Threadkeep("a").thread("t").turn({}, max_tokens=8000), models.TurnResult)
    assert_type(await AsyncThreadkeep("a").thread("t").turn({}, max_tokens=8000), models.TurnResult)
    assert_type(await AsyncThreadkeep("a").search("words", limit=3), list[models.SearchHit])
    Threadkeep("a").thread("t").context(8000, format="unknown")  # type: ignore[arg-type]
    return ThreadkeepSession("t", agent="a")
