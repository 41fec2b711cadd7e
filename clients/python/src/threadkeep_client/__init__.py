"""Client for Threadkeep, the memory service for AI agents."""

from threadkeep_client.client import AsyncThreadkeep, Threadkeep
from threadkeep_client.compaction import Prompt
from threadkeep_client.errors import (
    APIError,
    BudgetTooSmall,
    CompactionRejected,
    Conflict,
    Denied,
    Gone,
    InvalidRequest,
    NotFound,
    RateLimited,
    ThreadkeepError,
    Unavailable,
    Unreachable,
)
from threadkeep_client.generated import models
from threadkeep_client.streams import AsyncResource, AsyncThread, Resource, Thread

__all__ = [
    "APIError",
    "AsyncResource",
    "AsyncThread",
    "AsyncThreadkeep",
    "BudgetTooSmall",
    "CompactionRejected",
    "Conflict",
    "Denied",
    "Gone",
    "InvalidRequest",
    "NotFound",
    "Prompt",
    "RateLimited",
    "Resource",
    "Thread",
    "Threadkeep",
    "ThreadkeepError",
    "Unavailable",
    "Unreachable",
    "models",
]
