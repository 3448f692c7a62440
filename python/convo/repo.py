"""The verbs, with Python values in and out."""

import copy
import json
import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Self

from . import _native
from ._store import Location, StoreHolder, dumps
from .errors import UsageError
from .results import Commit, Difference, Operation, Rewrite

Revision = int | str | Commit
"""A turn's number, a commit, or any name that the command line takes, such as `main~2`."""

ProviderFormat = Literal["openai", "openai-responses", "anthropic", "gemini"]

_log = logging.getLogger("convo")


class Repo(StoreHolder):
    """A store, and the branch that its verbs act on. Each call is atomic and durable.

    `path` is a folder or a `postgres://` URL. Without `branch`, the branch is the one that the
    command line is on.
    """

    def __init__(self, path: Location, branch: str | None = None, *, create: bool = True) -> None:
        self._store = _native.Store(os.fspath(path), create)
        self._branch = branch

    def __repr__(self) -> str:
        return f"Repo({self._store.location!r}, branch={self._branch!r})"

    def on(self, branch: str) -> Self:
        """The same store on another branch, which the first commit makes if need be."""
        other = copy.copy(self)
        other._branch = branch
        return other

    @property
    def current_branch(self) -> str | None:
        """`None` on a detached HEAD."""
        return self._verbs().current_branch()

    def commit(
        self,
        messages: Any = None,
        *,
        system: str | None = None,
        user: str | None = None,
        assistant: str | None = None,
        tools: Sequence[Any] | Mapping[str, Any] | None = None,
        state: Mapping[str, Any] | None = None,
        update: Mapping[str, Any] | None = None,
        unset: str | Iterable[str] = (),
        artifacts: Mapping[str, bytes | None] | None = None,
        metadata: Mapping[str, Any] | None = None,
        description: str | None = None,
        channel: str | None = None,
        labels: Sequence[str] = (),
        amend: bool = False,
        expect: str | Commit | None = None,
    ) -> Commit:
        """Records a turn. Tool results complete the turn that called for them.

        `messages` is one message, a list or a whole response, in any provider's format; `system`,
        `user` and `assistant` add plain text after it. `state` replaces the state, and `update`
        and `unset` change keys of it. An artifact of `None` is removed. With `expect`, it raises
        `ConflictError` unless the branch is at that commit; `"0"` expects no turns.
        """
        said = [] if messages is None else [messages]
        if isinstance(messages, list | tuple):
            said = list(messages)
        texts = {"system": system, "user": user, "assistant": assistant}
        said += [
            {"role": role, "content": text} for role, text in texts.items() if text is not None
        ]
        turn = {
            "messages": dumps(said) if said else None,
            "tools": None if tools is None else dumps(tools),
            "state": None if state is None else dumps(dict(state)),
            "keys": dict.fromkeys([unset] if isinstance(unset, str) else unset)
            | _encode_each(update),
            "artifacts": dict(artifacts or {}),
            "metadata": _encode_each(metadata),
            "description": description,
            "channel": channel,
            "labels": labels,
            "amend": amend,
        }
        return Commit._from_json(json.loads(self._verbs(expect).commit(turn)))

    def messages(
        self,
        revision: Revision = "HEAD",
        *,
        format: ProviderFormat = "openai",
        full: bool = False,
        max_tokens: int | None = None,
    ) -> list[dict[str, Any]]:
        """What the model would see, valid to send. Repairs are logged to the `convo` logger.

        Anthropic and Gemini take the system prompt apart from the messages: `request` has both.
        """
        body = json.loads(self.export(revision, format=format, full=full, max_tokens=max_tokens))
        if isinstance(body, dict):
            body = next(body[key] for key in ("messages", "contents", "input") if key in body)
        return list(body)

    def request(
        self,
        revision: Revision = "HEAD",
        *,
        format: ProviderFormat = "openai",
        max_tokens: int | None = None,
    ) -> dict[str, Any]:
        """A provider's whole request body, with the tools and settings in force."""
        return dict(json.loads(self._export(revision, format, False, True, max_tokens)))

    def export(
        self,
        revision: Revision = "HEAD",
        *,
        format: str | None = None,
        full: bool = False,
        max_tokens: int | None = None,
    ) -> str:
        """The text that `convo export` writes."""
        return self._export(revision, format, full, False, max_tokens)

    def state(self, revision: Revision = "HEAD") -> dict[str, Any]:
        """The state at the end of a turn, with the `app:` and `user:` keys that it saw."""
        return dict(json.loads(self._verbs().state(_spell(revision))))

    def artifact(self, name: str, revision: Revision = "HEAD") -> bytes:
        return self._verbs().artifact(_spell(revision), name)

    def show(self, revision: Revision = "HEAD") -> Commit:
        return Commit._from_json(json.loads(self._verbs().show(_spell(revision))))

    def log(
        self, revision: Revision = "HEAD", *, all: bool = False, limit: int | None = None
    ) -> list[Commit]:
        """Turns, newest first. `all` adds every other branch, and the abandoned paths."""
        rows = json.loads(self._verbs().log(_spell(revision), all, limit))
        return [Commit._from_json(row) for row in rows]

    def diff(self, a: Revision, b: Revision = "HEAD") -> list[Difference]:
        rows = json.loads(self._verbs().diff(_spell(a), _spell(b)))
        return [Difference._from_json(row) for row in rows]

    def branches(self) -> list[str]:
        return self._verbs().branches()

    def branch(self, name: str, revision: Revision = "HEAD", *, force: bool = False) -> None:
        """Makes a branch at a turn. With `force`, an existing one moves there."""
        self._verbs().branch(name, _spell(revision), force)

    def fork(self, name: str, revision: Revision = "HEAD") -> Self:
        """Makes a branch at a turn, and returns the store on it."""
        self.branch(name, revision)
        return self.on(name)

    def delete_branch(self, name: str, *, force: bool = False) -> None:
        """Its turns stay, as an abandoned path. One with queued messages takes `force`."""
        self._verbs().delete_branch(name, force)

    def tag(self, name: str, revision: Revision = "HEAD", *, force: bool = False) -> None:
        self._verbs().tag(name, _spell(revision), force)

    def reset(self, revision: Revision, *, expect: str | Commit | None = None) -> Commit | None:
        """Goes back, or forward, to a turn, and deletes nothing. Turn 0 is before the first."""
        tip = json.loads(self._verbs(expect).reset(_spell(revision)))
        return Commit._from_json(tip) if tip else None

    def edit(
        self, revision: Revision, text: str, *, message: int | None = None, truncate: bool = False
    ) -> Rewrite:
        """Replaces the text of a turn's prompt or reply, or of its `message`, counting from 1."""
        return _rewrite(self._verbs().edit(_spell(revision), text, message, truncate))

    def drop(self, *turns: Revision) -> Rewrite:
        """Takes turns out. A range such as `"4..9"` is the turns after 4, through 9."""
        return _rewrite(self._verbs().drop([_spell(turn) for turn in turns]))

    def squash(self, turns: str, *, summary: str | None = None) -> Rewrite:
        """Makes one turn of a range, with its messages or a summary in their place."""
        return _rewrite(self._verbs().squash(turns, summary))

    def rebase(self, upstream: Revision, *, onto: Revision | None = None) -> Rewrite:
        """Moves the turns that `upstream` lacks to the end of `onto`, or else of `upstream`."""
        base = None if onto is None else _spell(onto)
        return _rewrite(self._verbs().rebase(_spell(upstream), base))

    def cherry_pick(self, *turns: Revision) -> Rewrite:
        return _rewrite(self._verbs().cherry_pick([_spell(turn) for turn in turns]))

    def merge(self, branch: str, *, summary: str | None = None) -> Rewrite:
        """Appends what a branch has gained since the fork, or a summary in its place."""
        return _rewrite(self._verbs().merge(branch, summary))

    def describe(self, revision: Revision, description: str) -> Rewrite:
        return _rewrite(self._verbs().describe(_spell(revision), description))

    def prune(self, revision: Revision) -> list[str]:
        """Drops from view each abandoned path that holds the turn, and returns their tips' ids."""
        return self._verbs().prune(_spell(revision))

    def undo(self) -> Operation:
        """Takes back the latest operation on the branch, and returns it."""
        return Operation._from_json(json.loads(self._verbs().undo()))

    def redo(self) -> Operation:
        return Operation._from_json(json.loads(self._verbs().redo()))

    def _verbs(self, expect: str | Commit | None = None) -> _native.Repo:
        return _native.Repo(self._store, self._branch, None if expect is None else _spell(expect))

    def _export(
        self, revision: Revision, format: str | None, full: bool, request: bool, most: int | None
    ) -> str:
        text, repairs = self._verbs().export(_spell(revision), format, full, request, most)
        for repair in repairs:
            _log.info("repair: %s", repair)
        return text


def _spell(revision: Revision) -> str:
    if isinstance(revision, int) and revision < 0:
        raise UsageError(f"there is no turn {revision}", f'"HEAD~{-revision}" counts from the end')
    return revision.id if isinstance(revision, Commit) else str(revision)


def _encode_each(values: Mapping[str, Any] | None) -> dict[str, str]:
    return {key: dumps(value) for key, value in (values or {}).items()}


def _rewrite(result: str) -> Rewrite:
    return Rewrite._from_json(json.loads(result))
