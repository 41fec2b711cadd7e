"""Who a request acts for."""

from dataclasses import dataclass

from app.domain.streams import DEFAULT_TENANT


@dataclass(frozen=True)
class Grant:
    """What a key allows. The defaults are those of keyless mode."""

    tenant: str = DEFAULT_TENANT
    key_id: str | None = None
