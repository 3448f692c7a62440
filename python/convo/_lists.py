"""Encodes the states of frameworks that hand over the whole of theirs at each step."""

from collections.abc import Callable, Mapping
from typing import Any

from . import _native

REMEMBERED_BRANCHES = 256


class ListMemory:
    """The lists that each branch saved last, whose unchanged items need not be encoded again.

    It only spares work: every item is checked against it, down to its last nested value.
    """

    def __init__(self) -> None:
        self._branches: dict[object, dict[str, _native.List]] = {}

    def __reduce__(self) -> tuple[type["ListMemory"], tuple[()]]:
        return ListMemory, ()

    def encode(
        self, branch: object, lists: Mapping[str, list[Any]], encode_item: Callable[[Any], str]
    ) -> dict[str, _native.List]:
        earlier = self._branches.pop(branch, {})
        encoded = {
            key: _native.List(items, earlier.get(key), encode_item) for key, items in lists.items()
        }
        self._branches[branch] = encoded
        if len(self._branches) > REMEMBERED_BRANCHES:
            for oldest in list(self._branches)[: REMEMBERED_BRANCHES // 8]:
                self._branches.pop(oldest, None)
        return encoded
