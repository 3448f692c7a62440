"""Services for Google's Agent Development Kit, in which each session is a branch."""

from ._artifacts import ConvoArtifactService
from ._sessions import ConvoSessionService

__all__ = ["ConvoArtifactService", "ConvoSessionService"]
