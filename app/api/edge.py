"""What every request passes first."""

import logging
import traceback
from urllib.parse import unquote_to_bytes

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api import problems
from app.domain.errors import Code, Refusal

logger = logging.getLogger(__name__)


class Edge:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        if b"%" in scope["raw_path"]:
            scope["path"] = "/".join(map(_segment, scope["raw_path"].split(b"/")))
        started = False

        async def watch(message: Message) -> None:
            nonlocal started
            started = True
            await send(message)

        try:
            await self._app(scope, receive, watch)
        except ClientDisconnect:
            return None
        except Exception as error:
            # An exception's message may quote stored content, so only its type and frames are logged.
            logger.error("%s\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
            if not started:
                detail = "This is a fault in Threadkeep. Its log has the place."
                await problems.respond(Refusal(Code.INTERNAL_ERROR, detail))(scope, receive, send)
        return None


def _segment(raw: bytes) -> str:
    """Leaves `/` encoded until the route is chosen, so that a name may contain one. `Call` decodes the rest."""
    return unquote_to_bytes(raw).decode(errors="surrogateescape").replace("%", "%25").replace("/", "%2F")
