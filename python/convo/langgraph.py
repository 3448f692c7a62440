"""A LangGraph checkpointer in which each thread is a branch, and each checkpoint a turn."""

import asyncio
import builtins
import json
import os
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any, cast

from langchain_core.messages import convert_to_messages
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    DeltaChannelHistory,
    PendingWrite,
    get_checkpoint_id,
    get_serializable_checkpoint_metadata,
)
from langgraph.checkpoint.serde.base import SerializerProtocol

from . import _native
from ._langchain import decode, encode
from ._lists import ListMemory
from ._store import Location, StoreHolder, dumps
from .errors import UsageError

__all__ = ["ConvoSaver"]

_Place = tuple[str, str]
"""A thread's id and a namespace."""


class ConvoSaver(StoreHolder, BaseCheckpointSaver[int]):
    """Give it to `compile(checkpointer=...)`. It serves sync and async graphs alike."""

    def __init__(self, path: Location, *, serde: SerializerProtocol | None = None) -> None:
        """`path` is a folder or a `postgres://` URL. The store is made if there is none."""
        super().__init__(serde=serde)
        self._store = _native.Store(os.fspath(path), True)
        self._lists = ListMemory()

    def branch(self, thread_id: str, checkpoint_ns: str = "") -> str:
        """The thread's name for the command line and for `Repo`."""
        return _native.Threads.branch((str(thread_id), checkpoint_ns))

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        place = _place(config)
        header = self._threads.get(place, _checkpoint_id(config))
        return self._tuple(place, header) if header else None

    def list(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> Iterator[CheckpointTuple]:
        wanted = (config or {}).get("configurable", {})
        thread_id, namespace = wanted.get("thread_id"), wanted.get("checkpoint_ns")
        only, newest = _checkpoint_id(config), _checkpoint_id(before)
        most = None if filter else limit
        found = [
            (header, place)
            for place in self._threads.places(None if thread_id is None else str(thread_id))
            if namespace in (None, place[1])
            for header in (
                [self._threads.get(place, only)]
                if only
                else self._threads.headers(place, newest, most)
            )
            if header and (not newest or header[0] < newest) and _has(header[4], filter)
        ]
        found.sort(key=lambda pair: pair[0][0], reverse=True)
        for header, place in islice(found, limit):
            yield self._tuple(place, header)

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        # `new_versions` does not name a channel whose value was changed in place, so all are read.
        place, values = _place(config), checkpoint["channel_values"]
        lists = {key: value for key, value in values.items() if type(value) is list}
        encoded = self._lists.encode(place, lists, partial(encode, self.serde)) | {
            key: encode(self.serde, value) for key, value in values.items() if key not in lists
        }
        fields = {k: v for k, v in checkpoint.items() if k not in ("id", "channel_values")}
        about = get_serializable_checkpoint_metadata(config, metadata)
        header = (checkpoint["id"], _checkpoint_id(config), dumps(fields), dumps(about))
        self._threads.put(place, header, encoded)
        return _config(place, checkpoint["id"])

    def put_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        rows = [
            (WRITES_IDX_MAP.get(channel, index), channel, encode(self.serde, value))
            for index, (channel, value) in enumerate(writes)
        ]
        checkpoint_id = str(config["configurable"]["checkpoint_id"])
        self._threads.put_writes(_place(config), checkpoint_id, (task_id, task_path), rows)

    def get_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        found = self._threads.deltas(_place(config), _checkpoint_id(config), channels)
        histories = {}
        for channel, (seed, writes) in found.items():
            history = histories[channel] = DeltaChannelHistory(writes=self._writes(writes))
            if seed is not None:
                history["seed"] = decode(self.serde, seed)
        return histories

    def delete_thread(self, thread_id: str) -> None:
        self._threads.delete(str(thread_id))

    def delete_for_runs(self, run_ids: Sequence[str]) -> None:
        if run_ids:
            self._threads.delete_runs([str(run_id) for run_id in run_ids])

    def copy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        self._threads.copy(str(source_thread_id), str(target_thread_id))

    def prune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        strategies = {"keep_latest": self._threads.keep_latest, "delete": self._threads.delete}
        if strategy not in strategies:
            raise UsageError(f"there is no strategy {strategy!r}", "use keep_latest or delete")
        for thread_id in thread_ids:
            strategies[strategy](str(thread_id))

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await asyncio.to_thread(self.get_tuple, config)

    async def alist(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> AsyncIterator[CheckpointTuple]:
        checkpoints = self.list(config, filter=filter, before=before, limit=limit)
        while found := await asyncio.to_thread(lambda: next(checkpoints, None)):
            yield found

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        return await asyncio.to_thread(self.put, config, checkpoint, metadata, new_versions)

    async def aput_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        await asyncio.to_thread(self.put_writes, config, writes, task_id, task_path)

    async def aget_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        read = self.get_delta_channel_history
        return await asyncio.to_thread(read, config=config, channels=channels)

    async def adelete_thread(self, thread_id: str) -> None:
        await asyncio.to_thread(self.delete_thread, thread_id)

    async def adelete_for_runs(self, run_ids: Sequence[str]) -> None:
        await asyncio.to_thread(self.delete_for_runs, run_ids)

    async def acopy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        await asyncio.to_thread(self.copy_thread, source_thread_id, target_thread_id)

    async def aprune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        await asyncio.to_thread(self.prune, thread_ids, strategy=strategy)

    @property
    def _threads(self) -> _native.Threads:
        return _native.Threads(self._store)

    def _tuple(self, place: _Place, header: "_native.Header") -> CheckpointTuple:
        checkpoint_id, parent_id, commit, fields, metadata, writes = header
        text, mixed = self._threads.values(commit)
        values = decode(self.serde, text)
        if mixed:
            values[mixed] = convert_to_messages(values[mixed])
        checkpoint = json.loads(fields) | {"id": checkpoint_id, "channel_values": values}
        return CheckpointTuple(
            _config(place, checkpoint_id),
            cast(Checkpoint, checkpoint),
            json.loads(metadata),
            _config(place, parent_id) if parent_id else None,
            self._writes(writes),
        )

    def _writes(self, rows: Sequence[tuple[str, str, str]]) -> builtins.list[PendingWrite]:
        values = decode(self.serde, f"[{','.join(value for *_, value in rows)}]")
        return [(task, channel, it) for (task, channel, _), it in zip(rows, values, strict=True)]


def _place(config: RunnableConfig) -> _Place:
    wanted = config["configurable"]
    return str(wanted["thread_id"]), wanted.get("checkpoint_ns") or ""


def _checkpoint_id(config: RunnableConfig | None) -> str | None:
    found = get_checkpoint_id(config) if config and "configurable" in config else None
    return str(found) if found else None


def _config(place: _Place, checkpoint_id: str) -> RunnableConfig:
    names = ("thread_id", "checkpoint_ns", "checkpoint_id")
    return {"configurable": dict(zip(names, (*place, checkpoint_id), strict=True))}


def _has(metadata: str, wanted: dict[str, Any] | None) -> bool:
    members = json.loads(metadata) if wanted else {}
    return all(members.get(key) == value for key, value in (wanted or {}).items())
