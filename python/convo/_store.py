"""What `Repo` and the frameworks' classes have in common: a store, and JSON to send to it."""

import json
import os
from typing import Any, Self

from . import _native

Location = str | os.PathLike[str]

os.register_at_fork(
    before=_native.before_fork,
    after_in_parent=lambda: _native.after_fork(False),
    after_in_child=lambda: _native.after_fork(True),
)


def _model_as_json(value: Any) -> Any:
    """The providers' SDKs return pydantic models."""
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", exclude_none=True)
    raise TypeError(f"a {type(value).__name__} cannot be stored as JSON")


dumps = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_model_as_json
).encode


class StoreHolder:
    """Is safe to share between threads, to pickle, and to carry across `fork`."""

    _store: _native.Store

    def close(self) -> None:
        """Closes the store's files or connections. A later call opens them again."""
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
