import asyncio
import json
import os
import time
from typing import Any

from google.adk.artifacts import artifact_util
from google.adk.artifacts.base_artifact_service import (
    ArtifactVersion,
    BaseArtifactService,
    ensure_part,
)
from google.adk.errors.input_validation_error import InputValidationError
from google.genai import types

from .. import _native
from .._store import Location, StoreHolder, dumps
from ._sessions import Turn, point

USER_SCOPE = "user:"
DEEPEST_REFERENCE = 5

# What ADK's rewind saves over an artifact that did not exist yet.
TOMBSTONE = types.Part(inline_data=types.Blob(mime_type="application/octet-stream", data=b""))


class ConvoArtifactService(StoreHolder, BaseArtifactService):
    """Keeps artifacts in their sessions' turns, so they fork and rewind together.

    Give it the same `path` as the session service.
    """

    def __init__(self, path: Location) -> None:
        self._store = _native.Store(os.fspath(path), True)

    async def save_artifact(
        self,
        *,
        app_name: str,
        user_id: str,
        filename: str,
        artifact: types.Part | dict[str, Any],
        session_id: str | None = None,
        custom_metadata: dict[str, Any] | None = None,
    ) -> int:
        session, name = self._place(app_name, user_id, session_id, filename)
        part = ensure_part(artifact)
        if part.inline_data is not None:
            content, mime_type = part.inline_data.data or b"", part.inline_data.mime_type
        elif part.text is not None:
            content, mime_type = part.text.encode(), "text/plain"
        elif part.file_data is not None:
            _referent(part, app_name, user_id, session_id, DEEPEST_REFERENCE)
            content, mime_type = b"", part.file_data.mime_type
        else:
            raise InputValidationError("An artifact must have inline_data, text or file_data.")
        contents: Any = {"inline_data": {"data"}} if part.inline_data else {"text"}
        about = {
            "part": part.model_dump(mode="json", exclude_none=True, exclude=contents),
            "is_text": part.inline_data is None and part.text is not None,
            "mime_type": mime_type,
            "custom_metadata": custom_metadata or {},
            "create_time": time.time(),
        }
        return await asyncio.to_thread(session.save_artifact, name, content, dumps(about))

    async def load_artifact(
        self,
        *,
        app_name: str,
        user_id: str,
        filename: str,
        session_id: str | None = None,
        version: int | None = None,
        turn: Turn = None,
    ) -> types.Part | None:
        """With `turn`, the artifact as the session had it then, also if it is the user's."""
        scope, depth = session_id, DEEPEST_REFERENCE
        while version is None or version >= 0:
            session, name = self._place(app_name, user_id, session_id, filename)
            found = await asyncio.to_thread(session.load_artifact, name, version, point(turn))
            if found is None:
                break
            part = _part(*found)
            referent = _referent(part, app_name, user_id, scope, depth)
            if referent is None:
                return None if part == TOMBSTONE else part
            scope, version, depth = referent.session_id, referent.version, depth - 1
            filename = _scoped(referent.filename, scope)
        return None

    async def list_artifact_keys(
        self, *, app_name: str, user_id: str, session_id: str | None = None, turn: Turn = None
    ) -> list[str]:
        session, _ = self._place(app_name, user_id, session_id, "")
        return await asyncio.to_thread(session.artifact_names, point(turn))

    async def delete_artifact(
        self, *, app_name: str, user_id: str, filename: str, session_id: str | None = None
    ) -> None:
        session, name = self._place(app_name, user_id, session_id, filename)
        await asyncio.to_thread(session.delete_artifact, name)

    async def list_versions(
        self, *, app_name: str, user_id: str, filename: str, session_id: str | None = None
    ) -> list[int]:
        return [it.version for it in await self._versions(app_name, user_id, session_id, filename)]

    async def list_artifact_versions(
        self, *, app_name: str, user_id: str, filename: str, session_id: str | None = None
    ) -> list[ArtifactVersion]:
        return await self._versions(app_name, user_id, session_id, filename)

    async def get_artifact_version(
        self,
        *,
        app_name: str,
        user_id: str,
        filename: str,
        session_id: str | None = None,
        version: int | None = None,
    ) -> ArtifactVersion | None:
        versions = await self._versions(app_name, user_id, session_id, filename)
        return next((it for it in reversed(versions) if version in (None, it.version)), None)

    def _place(
        self, app_name: str, user_id: str, session_id: str | None, filename: str
    ) -> tuple[_native.Session, str]:
        session = _native.Session(self._store, app_name, user_id, (session_id or "").strip())
        return session, _scoped(filename, session_id)

    async def _versions(
        self, app_name: str, user_id: str, session_id: str | None, filename: str
    ) -> list[ArtifactVersion]:
        session, name = self._place(app_name, user_id, session_id, filename)
        scope = None if name.startswith(USER_SCOPE) else session_id
        abouts = map(json.loads, await asyncio.to_thread(session.artifact_versions, name))
        return [
            ArtifactVersion(
                version=number,
                canonical_uri=artifact_util.get_artifact_uri(
                    app_name, user_id, name, number, scope
                ),
                **{key: about[key] for key in ("mime_type", "custom_metadata", "create_time")},
            )
            for number, about in enumerate(abouts)
        ]


def _scoped(filename: str, session_id: str | None) -> str:
    """An artifact of no session is the user's."""
    return filename if session_id else USER_SCOPE + filename.removeprefix(USER_SCOPE)


def _part(description: str, content: bytes) -> types.Part:
    about = json.loads(description)
    part = types.Part.model_validate_json(dumps(about["part"]))
    if part.inline_data is not None:
        part.inline_data.data = content
    elif about["is_text"]:
        part.text = content.decode()
    return part


def _referent(
    part: types.Part, app_name: str, user_id: str, session_id: str | None, depth: int
) -> artifact_util.ParsedArtifactUri | None:
    """The artifact that a part refers to. ADK refuses one of another user or session."""
    uri = part.file_data and part.file_data.file_uri
    if not uri or not artifact_util.is_artifact_ref(part):
        return None
    return artifact_util.resolve_artifact_reference(
        file_uri=uri,
        app_name=app_name,
        user_id=user_id,
        session_id=session_id,
        remaining_depth=depth,
    )
