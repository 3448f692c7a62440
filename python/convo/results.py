"""What the verbs return. The fields are those of the command line's JSON."""

from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any, Literal, Self


class _Result:
    @classmethod
    def _from_json(cls, members: dict[str, Any]) -> Self:
        if members.get("time"):
            members["time"] = datetime.fromisoformat(members["time"])
        return cls(**{field.name: members.get(field.name) for field in fields(cls)})  # type: ignore[arg-type]


@dataclass(frozen=True)
class Commit(_Result):
    """One turn of a conversation."""

    id: str
    change: str
    """Stays the same when the turn is rewritten."""
    turn: int
    """Counts from 1."""
    parent: str | None
    time: datetime | None
    author: str | None
    description: str
    roles: list[str]
    preview: str
    branches: list[str]
    tags: list[str]
    metadata: dict[str, Any]


@dataclass(frozen=True)
class Difference(_Result):
    """A message, a state key or an artifact that differs."""

    kind: Literal["message", "state", "artifact"]
    change: Literal["added", "removed", "changed"]
    key: str | None
    before: Any
    """A state's value, a message's `turn`, `role` and `text`, or an artifact's size in `bytes`."""
    after: Any


@dataclass(frozen=True)
class Rewrite(_Result):
    """Where a rewrite left its branch."""

    id: str | None
    turn: int
    previous: str | None
    """The tip before the rewrite."""
    tokens_saved: int | None
    notices: list[str]
    """What the rewrite did unasked."""


@dataclass(frozen=True)
class Operation(_Result):
    """One write to the store."""

    id: int
    command: str
    time: datetime
    branch: str | None
