"""What a call raises. The class follows the HTTP status, and `code` tells the cases within it apart."""

from typing import Any

import httpx


class ThreadkeepError(Exception):
    """The base of every error here."""


class Unreachable(ThreadkeepError):
    """No answer came, retries included. A write may have been stored: repeat it with this `idempotency_key`."""

    idempotency_key: str | None = None


class APIError(ThreadkeepError):
    """The service refused. `problem` is its whole answer."""

    idempotency_key: str | None = None

    def __init__(self, problem: dict[str, Any]) -> None:
        super().__init__(problem)
        self.problem = problem
        self.status: int = problem["status"]
        self.code: str = problem["code"]
        self.detail: str = problem["detail"]
        self.field: str | None = problem.get("field")

    def __str__(self) -> str:
        return f"{self.status} {self.code}: {self.detail}"


class InvalidRequest(APIError):
    """400, 413 or 422."""


class Denied(APIError):
    """401 or 403."""


class NotFound(APIError):
    """404."""


class Conflict(APIError):
    """409."""


class Gone(APIError):
    """410: it was erased, or has expired."""


class RateLimited(APIError):
    """429, still so after the retries."""


class Unavailable(APIError):
    """408, 502, 503 or 504, still so after the retries. A write may have been stored, as with `Unreachable`."""


class BudgetTooSmall(InvalidRequest):
    @property
    def needed(self) -> int:
        """A `max_tokens` that works."""
        return int(self.problem["needed"])


class CompactionRejected(InvalidRequest):
    @property
    def findings(self) -> list[dict[str, Any]]:
        """Each has a `rule` and a `detail`."""
        return list(self.problem["findings"])


_BY_CODE: dict[str, type[APIError]] = {"budget_too_small": BudgetTooSmall, "compaction_rejected": CompactionRejected}
_BY_STATUS: dict[int, type[APIError]] = {
    **dict.fromkeys((400, 413, 422), InvalidRequest),
    **dict.fromkeys((401, 403), Denied),
    404: NotFound,
    409: Conflict,
    410: Gone,
    429: RateLimited,
    **dict.fromkeys((408, 502, 503, 504), Unavailable),
}


def error_of(response: httpx.Response) -> APIError:
    """The answer may be a proxy's or another program's, and so hold no problem."""
    try:
        problem = response.json()
    except ValueError:
        problem = None
    if not (isinstance(problem, dict) and isinstance(problem.get("code"), str) and "detail" in problem):
        problem = {"code": "unexpected_answer", "detail": "The answer is not Threadkeep's. Check base_url."}
    kind = _BY_CODE.get(problem["code"]) or _BY_STATUS.get(response.status_code, APIError)
    return kind({**problem, "status": response.status_code})
