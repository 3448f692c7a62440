"""A Burr persister in which each application is a branch, and each step a turn."""

import asyncio
import inspect
import json
import math
import os
from collections.abc import Iterator
from typing import Any, Literal

from burr.core import ApplicationBuilder, State, serde
from burr.core.persistence import AsyncBaseStatePersister, BaseStatePersister, PersistedStateData
from burr.core.state import FIELD_SERIALIZATION

from . import _native
from ._lists import ListMemory
from ._store import Location, StoreHolder, dumps

__all__ = ["AsyncConvoPersister", "ConvoPersister"]

Status = Literal["completed", "failed"]

_FLOAT = "convo.float"

# The commit that each new application is forked from, by store and branch, until its first step.
_origins: dict[tuple[str, str], str] = {}


class _Persister(StoreHolder):
    def __init__(self, path: Location, serde_kwargs: dict[str, Any] | None = None) -> None:
        """`path` is a folder or a `postgres://` URL. The store is made if there is none."""
        self._store = _native.Store(os.fspath(path), True)
        self.set_serde_kwargs(serde_kwargs or {})

    def set_serde_kwargs(self, serde_kwargs: dict[str, Any]) -> None:
        self.serde_kwargs = serde_kwargs
        self._lists = ListMemory()

    def branch(self, partition_key: str | None, app_id: str) -> str:
        """The application's name for the command line and for `Repo`."""
        return self._app(partition_key, app_id).branch

    def _app(self, partition_key: str | None, app_id: str) -> _native.Application:
        return _native.Application(self._store, _partition(partition_key), str(app_id))

    def _app_ids(self, partition_key: str | None) -> list[str]:
        return _native.Application.ids(self._store, _partition(partition_key))

    def _save(
        self, partition_key: str | None, app_id: str, step: tuple[int, str, str], state: State[Any]
    ) -> None:
        app, values = self._app(partition_key, app_id), state.get_all()
        lists = {
            key: values.pop(key)
            for key in list(values)
            if type(values[key]) is list and key not in FIELD_SERIALIZATION
        }
        others = State(values).serialize(**self.serde_kwargs)
        encoded = self._lists.encode(app.branch, lists, self._encode_item) | {
            key: _dumps(value) for key, value in others.items()
        }
        fork = (self._store.location, app.branch)
        app.save(step, encoded, _origins.get(fork))
        _origins.pop(fork, None)

    def _encode_item(self, item: Any) -> str:
        return _dumps(serde.serialize(item, **self.serde_kwargs))

    def _load(
        self,
        partition_key: str | None,
        app_id: str | None,
        sequence_id: int | None,
        revision: str | None,
        builder: ApplicationBuilder[Any] | None,
    ) -> PersistedStateData | None:
        if app_id is None:
            app_id = next(iter(self._app_ids(partition_key)), None)
        if builder:
            fork = (self._store.location, self.branch(builder.partition_key, builder.app_id))
            _origins.pop(fork, None)
        if app_id is None or not (
            saved := self._app(partition_key, app_id).load(sequence_id, revision)
        ):
            return None
        (sequence_id, position, status), commit, time, text = saved
        if builder and (builder.fork_from_app_id is not None or builder.sequence_id is not None):
            _origins[fork] = commit
        values = json.loads(text)
        is_plain = serde.KEY not in text and FIELD_SERIALIZATION.keys().isdisjoint(values)
        return PersistedStateData(
            partition_key=_partition(partition_key),
            app_id=app_id,
            sequence_id=sequence_id,
            position=position,
            state=State(values) if is_plain else State.deserialize(values, **self.serde_kwargs),
            created_at=time,
            status=status,
        )


class ConvoPersister(_Persister, BaseStatePersister):
    """Give it to `with_state_persister` and to `initialize_from`."""

    def is_initialized(self) -> bool:
        return True

    def save(
        self,
        partition_key: str | None,
        app_id: str,
        sequence_id: int,
        position: str,
        state: State[Any],
        status: Status,
        **kwargs: Any,
    ) -> None:
        self._save(partition_key, app_id, (sequence_id, position, status), state)

    def load(
        self,
        partition_key: str | None,
        app_id: str | None,
        sequence_id: int | None = None,
        revision: str | None = None,
        **kwargs: Any,
    ) -> PersistedStateData | None:
        """The latest step, or the one with this number.

        A number that the branch lacks is sought on the paths that it has left behind. `revision`,
        such as a commit's id, names the path to use.
        """
        return self._load(partition_key, app_id, sequence_id, revision, _calling_builder())

    def list_app_ids(self, partition_key: str | None, **kwargs: Any) -> list[str]:
        return self._app_ids(partition_key)

    def reset(self, partition_key: str | None, app_id: str, sequence_id: int) -> None:
        """Goes back to a step, under the same `app_id`. The later steps stay, as an old path."""
        self._app(partition_key, app_id).reset(sequence_id)


class AsyncConvoPersister(_Persister, AsyncBaseStatePersister):
    """`ConvoPersister` for applications made with `abuild`."""

    async def is_initialized(self) -> bool:
        return True

    async def save(
        self,
        partition_key: str | None,
        app_id: str,
        sequence_id: int,
        position: str,
        state: State[Any],
        status: Status,
        **kwargs: Any,
    ) -> None:
        step = (sequence_id, position, status)
        await asyncio.to_thread(self._save, partition_key, app_id, step, state)

    async def load(
        self,
        partition_key: str | None,
        app_id: str | None,
        sequence_id: int | None = None,
        revision: str | None = None,
        **kwargs: Any,
    ) -> PersistedStateData | None:
        return await asyncio.to_thread(
            self._load, partition_key, app_id, sequence_id, revision, _calling_builder()
        )

    async def list_app_ids(self, partition_key: str | None, **kwargs: Any) -> list[str]:
        return await asyncio.to_thread(self._app_ids, partition_key)

    async def reset(self, partition_key: str | None, app_id: str, sequence_id: int) -> None:
        await asyncio.to_thread(self._app(partition_key, app_id).reset, sequence_id)


def _partition(key: object) -> str:
    return "" if key is None else str(key)


def _calling_builder() -> ApplicationBuilder[Any] | None:
    """Burr tells a persister nothing of forks. Only the builder that is loading knows of one."""
    return next((it for it in _callers() if isinstance(it, ApplicationBuilder)), None)


def _callers() -> Iterator[object]:
    frame = inspect.currentframe()
    while frame:
        if frame.f_globals.get("__name__") == ApplicationBuilder.__module__:
            yield frame.f_locals.get("self")
        frame = frame.f_back


def _dumps(value: Any) -> str:
    try:
        return dumps(value)
    except ValueError:
        return dumps(_with_floats_named(value))


def _with_floats_named(value: Any) -> Any:
    """JSON has no NaN and no infinity."""
    if isinstance(value, dict):
        return {key: _with_floats_named(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_floats_named(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return {serde.KEY: _FLOAT, "value": str(value)}
    return value


serde.deserializer.register(_FLOAT)(lambda named, **_: float(named["value"]))
