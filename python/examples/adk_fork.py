"""An ADK session, and a fork of it that takes another way from an earlier turn."""

import asyncio
import sys
import tempfile
from collections.abc import AsyncGenerator

from google.adk import Agent, Runner
from google.adk.models import BaseLlm, LlmRequest, LlmResponse
from google.genai import types

from convo.adk import ConvoArtifactService, ConvoSessionService


class Echo(BaseLlm):
    """Stands in for a model."""

    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse, None]:
        said = llm_request.contents[-1].parts[0].text
        yield LlmResponse(content=types.ModelContent(f"You said: {said}"))


async def main(path: str) -> None:
    sessions = ConvoSessionService(path)
    runner = Runner(
        app_name="travel",
        agent=Agent(name="planner", model=Echo(model="echo")),
        session_service=sessions,
        artifact_service=ConvoArtifactService(path),
    )

    async def say(session_id: str, prompt: str) -> str:
        message = types.UserContent(prompt)
        run = runner.run_async(user_id="ada", session_id=session_id, new_message=message)
        return [event async for event in run][-1].invocation_id

    ada = {"app_name": "travel", "user_id": "ada"}
    await sessions.create_session(**ada, session_id="oslo")
    await say("oslo", "Plan a trip")
    second = await say("oslo", "To Oslo")

    await sessions.fork(
        **ada, session_id="oslo", before_invocation_id=second, new_session_id="lisbon"
    )
    await say("lisbon", "To Lisbon")

    fork = await sessions.get_session(**ada, session_id="lisbon")
    said = [event.content.parts[0].text for event in fork.events]
    assert said[::2] == ["Plan a trip", "To Lisbon"]
    print(*said, f"Both sessions: convo -C {path} log --graph --all", sep="\n")


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1] if sys.argv[1:] else tempfile.mkdtemp()))
