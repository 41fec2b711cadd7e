"""What `forks` loads once, and every fork inherits."""

import gc

import app.cli.serve  # noqa: F401
from app.domain import tokens

tokens.count("")
gc.freeze()
