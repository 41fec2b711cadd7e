"""The flags that say where the service is."""

from typing import Annotated

import typer

DEFAULT_URL = "http://127.0.0.1:8420"

Url = Annotated[str, typer.Option(envvar="THREADKEEP_URL", help="Where the service runs.")]
ApiKey = Annotated[str | None, typer.Option(envvar="THREADKEEP_API_KEY", help="The key, if the service needs one.")]
