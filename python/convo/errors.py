"""What can go wrong. A call that raises one of these has changed nothing."""


class ConvoError(Exception):
    """A failure, with its cause in words and often a hint at what to do next."""

    def __init__(self, cause: str, hint: str | None = None) -> None:
        super().__init__(cause)
        self.hint = hint
        if hint:
            self.add_note(f"hint: {hint}")


class UsageError(ConvoError, ValueError):
    """The request makes no sense, whatever the store holds."""


class NotFoundError(ConvoError, LookupError):
    """A store, branch, turn or artifact that was named does not exist."""


class InvalidError(ConvoError, ValueError):
    """Input is malformed or past a limit, or a rule refuses it."""


class ConflictError(ConvoError):
    """A branch is not where it was expected to be."""


class DamagedError(ConvoError):
    """Stored data is missing or fails its check."""


class StorageError(ConvoError, OSError):
    """The operating system or the database failed."""
