import asyncio
import json
import os
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from google.adk.errors import InvocationNotFoundError, StaleSessionError
from google.adk.errors.already_exists_error import AlreadyExistsError
from google.adk.errors.session_not_found_error import SessionNotFoundError
from google.adk.events import Event, EventActions
from google.adk.sessions import BaseSessionService, Session, State
from google.adk.sessions.base_session_service import GetSessionConfig, ListSessionsResponse

from .. import _native
from .._store import Location, StoreHolder, dumps
from ..errors import ConflictError, NotFoundError, UsageError

Turn = int | str | None
"""A turn's number, as `convo log` shows it, or any revision."""

# Tasks that append to one Session object take turns, so that neither finds it stale.
_APPENDING = [threading.Lock() for _ in range(64)]


class ConvoSessionService(StoreHolder, BaseSessionService):
    """Give it to a `Runner` as its `session_service`."""

    def __init__(self, path: Location) -> None:
        """`path` is a folder or a `postgres://` URL. The store is made if there is none."""
        self._store = _native.Store(os.fspath(path), True)

    def branch(self, *, app_name: str, user_id: str, session_id: str) -> str:
        """The session's name for the command line and for `Repo`."""
        return self._session(app_name, user_id, session_id).branch

    async def create_session(
        self,
        *,
        app_name: str,
        user_id: str,
        state: dict[str, Any] | None = None,
        session_id: str | None = None,
    ) -> Session:
        ids = (app_name, user_id, _new_id(session_id))
        actions = EventActions(state_delta=state or {}).model_dump(mode="json")
        with _raising(AlreadyExistsError):
            await asyncio.to_thread(self._session(*ids).create, dumps(actions["state_delta"]))
        return await self._require(*ids)

    async def get_session(
        self,
        *,
        app_name: str,
        user_id: str,
        session_id: str,
        config: GetSessionConfig | None = None,
        turn: Turn = None,
    ) -> Session | None:
        """With `turn`, the session as it was then, with the `app:` and `user:` keys it then saw."""
        return await asyncio.to_thread(self._load, app_name, user_id, session_id, config, turn)

    async def list_sessions(
        self, *, app_name: str, user_id: str | None = None
    ) -> ListSessionsResponse:
        def load() -> list[Session]:
            ids = _native.Session.ids(self._store, app_name, user_id)
            found = (self._load(app_name, *id, GetSessionConfig(num_recent_events=0)) for id in ids)
            return sorted(filter(None, found), key=lambda session: session.last_update_time)

        return ListSessionsResponse(sessions=await asyncio.to_thread(load))

    async def delete_session(self, *, app_name: str, user_id: str, session_id: str) -> None:
        await asyncio.to_thread(self._session(app_name, user_id, session_id).delete)

    async def get_user_state(self, *, app_name: str, user_id: str) -> dict[str, Any]:
        shared = await asyncio.to_thread(self._session(app_name, user_id, "").shared_state)
        return {
            key.removeprefix(State.USER_PREFIX): value
            for key, value in json.loads(shared).items()
            if key.startswith(State.USER_PREFIX)
        }

    async def append_event(self, session: Session, event: Event) -> Event:
        return (await self.append_events(session, [event]))[0]

    async def append_events(self, session: Session, events: list[Event]) -> list[Event]:
        if whole := [event for event in events if not event.partial]:
            await asyncio.to_thread(self._append, session, whole)
        return list(events)

    async def clone(
        self, *, app_name: str, user_id: str, session_id: str, new_session_id: str | None = None
    ) -> Session:
        """A new session with all of this one's events, state and artifacts. Nothing is copied."""
        return await self.fork(
            app_name=app_name, user_id=user_id, session_id=session_id, new_session_id=new_session_id
        )

    async def fork(
        self,
        *,
        app_name: str,
        user_id: str,
        session_id: str,
        turn: Turn = None,
        before_invocation_id: str | None = None,
        new_session_id: str | None = None,
    ) -> Session:
        """A new session that goes on from a turn of this one, or from before an invocation."""
        source, new_id = self._session(app_name, user_id, session_id), _new_id(new_session_id)
        await self._require(app_name, user_id, session_id, GetSessionConfig(num_recent_events=0))
        with _raising(AlreadyExistsError, InvocationNotFoundError if turn is None else None):
            await asyncio.to_thread(source.fork, point(turn, before_invocation_id), new_id)
        return await self._require(app_name, user_id, new_id)

    async def rewind(
        self,
        *,
        app_name: str,
        user_id: str,
        session_id: str,
        turn: Turn = None,
        before_invocation_id: str | None = None,
    ) -> Session:
        """Takes the session back, under the same id. The later events stay, as an old path."""
        if turn is None and before_invocation_id is None:
            raise UsageError("rewind needs a turn or a before_invocation_id")
        ids = (app_name, user_id, session_id)
        await self._require(*ids, GetSessionConfig(num_recent_events=0))
        with _raising(missing=InvocationNotFoundError if turn is None else None):
            await asyncio.to_thread(self._session(*ids).rewind, point(turn, before_invocation_id))
        return await self._require(*ids)

    async def prune(self, *, app_name: str, user_id: str, session_id: str) -> list[str]:
        """Drops the paths that rewinds have left behind, and returns the ids of their tips."""
        return await asyncio.to_thread(self._session(app_name, user_id, session_id).prune)

    def _session(self, app_name: str, user_id: str, session_id: str) -> _native.Session:
        return _native.Session(self._store, app_name, user_id, session_id.strip())

    async def _require(
        self, app_name: str, user_id: str, session_id: str, config: GetSessionConfig | None = None
    ) -> Session:
        session = await asyncio.to_thread(self._load, app_name, user_id, session_id, config)
        if session is None:
            raise SessionNotFoundError(f"Session {session_id} not found.")
        return session

    def _load(
        self,
        app_name: str,
        user_id: str,
        session_id: str,
        config: GetSessionConfig | None,
        turn: Turn = None,
    ) -> Session | None:
        recent = config.num_recent_events if config else None
        loaded = self._session(app_name, user_id, session_id).load(point(turn), recent)
        if loaded is None:
            return None
        text, last_event, updated = loaded
        session = Session.model_validate_json(text)
        session.app_name, session.user_id, session.id = app_name, user_id, session_id.strip()
        session.last_update_time, session._storage_update_marker = updated, last_event
        if config and config.after_timestamp is not None:
            session.events = [e for e in session.events if e.timestamp >= config.after_timestamp]
        return session

    def _append(self, session: Session, events: list[Event]) -> None:
        stored = self._session(session.app_name, session.user_id, session.id)
        texts = [self._dump(event) for event in events]
        with _APPENDING[hash(session.id) % len(_APPENDING)]:
            after = session._storage_update_marker
            if after is None and session.events:
                after = session.events[-1].id
            with _raising(StaleSessionError, SessionNotFoundError):
                session.last_update_time = stored.append(texts, after)
            session._storage_update_marker = events[-1].id
            for event in events:
                self._apply_temp_state(session, event)
                self._commit_event_to_session(session, self._trim_temp_delta_state(event))

    def _dump(self, event: Event) -> str:
        if any(key.startswith(State.TEMP_PREFIX) for key in event.actions.state_delta):
            event = event.model_copy(update={"actions": event.actions.model_copy()})
            event = self._trim_temp_delta_state(event)
        return event.model_dump_json(exclude_none=True)


def point(turn: Turn, before_invocation_id: str | None = None) -> tuple[str | None, str | None]:
    if turn is not None and before_invocation_id is not None:
        raise UsageError("give a turn or a before_invocation_id, not both")
    return None if turn is None else str(turn), before_invocation_id


def _new_id(wanted: str | None) -> str:
    return (wanted or "").strip() or str(uuid.uuid4())


@contextmanager
def _raising(
    conflict: type[Exception] | None = None, missing: type[Exception] | None = None
) -> Iterator[None]:
    """Raises the exceptions that ADK expects of a service in place of convo's."""
    try:
        yield
    except (ConflictError, NotFoundError) as error:
        if theirs := conflict if isinstance(error, ConflictError) else missing:
            raise theirs(str(error)) from error
        raise
