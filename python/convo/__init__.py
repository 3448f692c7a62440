"""Git for conversations with language models and agents.

`Repo` has the verbs. `convo.burr`, `convo.langgraph` and `convo.adk` give them to frameworks.
"""

from .errors import (
    ConflictError,
    ConvoError,
    DamagedError,
    InvalidError,
    NotFoundError,
    StorageError,
    UsageError,
)
from .repo import Repo
from .results import Commit, Difference, Operation, Rewrite

__all__ = [
    "Commit",
    "ConflictError",
    "ConvoError",
    "DamagedError",
    "Difference",
    "InvalidError",
    "NotFoundError",
    "Operation",
    "Repo",
    "Rewrite",
    "StorageError",
    "UsageError",
]
