"""LangGraph's values as JSON that the command line can read.

Plain data stays as it is, and LangChain's own messages become their fields. All else goes through
the graph's serializer, which alone decides what stored data may import.
"""

import json
import math
from typing import Any

from langchain_core import messages
from langchain_core.messages import BaseMessage
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.serde.types import _DeltaSnapshot

from . import _bytes
from ._store import dumps

MESSAGE = "$message"
SERIALIZED = "$serialized"
SNAPSHOT = "$snapshot"

_CLASSES: dict[str, type[BaseMessage]] = {
    name: getattr(messages, name)
    for role in ("AI", "Chat", "Function", "Human", "System", "Tool")
    for name in (f"{role}Message", f"{role}MessageChunk")
}
_FIELDS = {name: frozenset(cls.model_fields) for name, cls in _CLASSES.items()}
_MARKS = frozenset((MESSAGE, SERIALIZED, SNAPSHOT))
_SCALARS = (str, int, bool, type(None))
_READABLE = ("type", "role", "content", "name", "tool_calls", "tool_call_id")


def encode(serde: SerializerProtocol, value: Any) -> str:
    # Another serializer may be there to encrypt, so it gets everything.
    is_default = type(serde) is JsonPlusSerializer
    return dumps(_readable(serde, value) if is_default else _serialized(serde, value))


def decode(serde: SerializerProtocol, text: str) -> Any:
    def revive(members: dict[str, Any]) -> Any:
        if MESSAGE in members:
            return _message(members.pop(MESSAGE), members)
        if SERIALIZED in members:
            return _deserialized(serde, *members[SERIALIZED])
        if SNAPSHOT in members:
            return _DeltaSnapshot(members[SNAPSHOT])
        return members

    return json.loads(text, object_hook=revive)


def _readable(serde: SerializerProtocol, value: Any) -> Any:
    cls = type(value)
    if cls in _SCALARS or (cls is float and math.isfinite(value)):
        return value
    if cls is list or cls is tuple:
        return [_readable(serde, item) for item in value]
    if cls is dict and _has_plain_keys(value):
        return {key: _readable(serde, item) for key, item in value.items()}
    if cls is _DeltaSnapshot:
        return {SNAPSHOT: _readable(serde, value.value)}
    if not isinstance(value, BaseMessage):
        return _serialized(serde, value)
    fields = value.__dict__ | (value.model_extra or {})
    if _CLASSES.get(cls.__name__) is cls and _has_plain_keys(fields):
        return {MESSAGE: cls.__name__, **_readable(serde, fields)}
    shown = {key: fields[key] for key in _READABLE if key in fields}
    return _readable(serde, shown) | _serialized(serde, value)


def _has_plain_keys(members: dict[Any, Any]) -> bool:
    return all(type(key) is str and key not in _MARKS for key in members)


def _serialized(serde: SerializerProtocol, value: Any) -> dict[str, Any]:
    kind, data = serde.dumps_typed(value)
    return {SERIALIZED: [kind, _bytes.split(data)]}


def _deserialized(serde: SerializerProtocol, kind: str, pieces: _bytes.Pieces) -> Any:
    try:
        return serde.loads_typed((kind, _bytes.join(pieces)))
    except Exception:
        # A purge may have left a value that its class refuses. The rest of the thread still loads.
        if _bytes.is_purged(pieces):
            return _bytes.PLACEHOLDER
        raise


def _message(name: str, fields: dict[str, Any]) -> BaseMessage:
    cls = _CLASSES[name]
    if fields.keys() != _FIELDS[name]:
        return cls(**fields)
    # These were a valid message's fields, and checking them again would double the time to load.
    message = cls.__new__(cls)
    message.__setstate__(
        {
            "__dict__": fields,
            "__pydantic_fields_set__": set(fields),
            "__pydantic_extra__": {},
            "__pydantic_private__": None,
        }
    )
    return message
