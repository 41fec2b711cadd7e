"""How much a process takes on at once. The rest is refused at the door, so that no queue grows without bound."""

from threadkeep.domain import limits

_BYTES_A_PLACE = 2**20


class Capacity:
    def __init__(self, places: int) -> None:
        self._places = places
        self._taken = 0
        self._holders: dict[object, int] = {}

    def enter(self, holder: object, content_length: bytes) -> bool:
        """A body takes a further place for each MiB, which bounds memory too. Alone, any request fits."""
        size = min(int(content_length), limits.BODY_BYTES) if content_length.isdigit() else 0
        places = 1 + size // _BYTES_A_PLACE
        if self._taken and self._taken + places > self._places:
            return False
        self._taken += places
        self._holders[holder] = places
        return True

    def leave(self, holder: object) -> None:
        """Safe to repeat."""
        self._taken -= self._holders.pop(holder, 0)
