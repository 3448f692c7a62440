import asyncio

import pytest
from google.adk import Agent, Runner
from google.adk.errors import InvocationNotFoundError, StaleSessionError
from google.adk.errors.already_exists_error import AlreadyExistsError
from google.adk.errors.session_not_found_error import SessionNotFoundError
from google.adk.events import Event, EventActions
from google.adk.events.event_actions import EventCompaction
from google.adk.models import BaseLlm, LlmResponse
from google.adk.sessions.base_session_service import GetSessionConfig
from google.adk.tools import ToolContext
from google.genai import types

from convo.adk import ConvoArtifactService, ConvoSessionService

pytestmark = pytest.mark.anyio

ADA = {"app_name": "app", "user_id": "ada"}
CHAT = {**ADA, "session_id": "chat"}


class Scripted(BaseLlm):
    """Has each prompt noted by a tool, and then repeats all the prompts that it can see."""

    async def generate_content_async(self, llm_request, stream=False):
        users = [it.parts[0] for it in llm_request.contents if it.role == "user"]
        if users[-1].text:
            part = types.Part.from_function_call(name="note", args={"text": users[-1].text})
        else:
            part = types.Part(text=" ".join(it.text for it in users if it.text))
        yield LlmResponse(content=types.ModelContent([part]))


async def note(text: str, tool_context: ToolContext) -> str:
    """Notes a text."""
    for scope in ("", "app:", "user:", "temp:"):
        tool_context.state[f"{scope}last"] = text
    for name in ("note.txt", "user:note.txt"):
        await tool_context.save_artifact(name, types.Part(text=text))
    return "noted"


@pytest.fixture
def sessions(path):
    return ConvoSessionService(path)


@pytest.fixture
def artifacts(path):
    return ConvoArtifactService(path)


@pytest.fixture
async def runner(sessions, artifacts):
    await sessions.create_session(**CHAT, state={"seed": 1})
    agent = Agent(name="agent", model=Scripted(model="scripted"), tools=[note])
    return Runner(app_name="app", agent=agent, session_service=sessions, artifact_service=artifacts)


async def say(runner, prompt, session_id="chat"):
    run = runner.run_async(
        user_id="ada", session_id=session_id, new_message=types.UserContent(prompt)
    )
    return [event async for event in run][-1]


def text(event):
    return event.content.parts[0].text


def said(words, **fields):
    return Event(author="user", content=types.UserContent(words), **fields)


async def test_an_old_turn_has_the_state_and_the_artifacts_it_had(cli, runner, sessions, artifacts):
    for prompt in ("one", "two"):
        await say(runner, prompt)
    for turn, last, events in [(4, "one", 4), (None, "two", 8)]:
        session = await sessions.get_session(**CHAT, turn=turn)
        assert session.state == {"seed": 1, "last": last, "app:last": last, "user:last": last}
        assert len(session.events) == events
        for name in ("note.txt", "user:note.txt"):
            assert (await artifacts.load_artifact(**CHAT, filename=name, turn=turn)).text == last
    assert await artifacts.list_artifact_keys(**CHAT, turn=2) == []
    assert cli("cat app/ada/chat@4 --artifact note.txt") == "one"
    assert cli.said("app/ada/chat")[-1] == "one two"


async def test_a_reset_is_what_the_runner_loads(cli, runner, sessions, artifacts):
    for prompt in ("one", "two"):
        await say(runner, prompt)
    stale = await sessions.get_session(**CHAT)
    cli("--on app/ada/chat reset 4")
    state = (await sessions.get_session(**CHAT)).state
    assert (state["last"], state["user:last"]) == ("one", "two")
    assert await artifacts.list_versions(**CHAT, filename="note.txt") == [0]
    with pytest.raises(StaleSessionError):
        await sessions.append_event(stale, said("late"))
    cli("--on app/ada/chat edit 2 --text uno")
    assert text(await say(runner, "three")) == "uno three"


async def test_adks_own_rewind(cli, runner, sessions, artifacts):
    await say(runner, "one")
    second = (await say(runner, "two")).invocation_id
    before = (await sessions.get_session(**CHAT)).events
    await runner.rewind_async(user_id="ada", session_id="chat", rewind_before_invocation_id=second)
    session = await sessions.get_session(**CHAT)
    assert session.events[:-1] == before
    assert session.state["last"] == "one"
    assert (await artifacts.load_artifact(**CHAT, filename="note.txt")).text == "one"
    assert text(await say(runner, "three")) == "one three"
    assert "two" not in cli("export app/ada/chat")
    assert "two" in cli("log --graph --all")


async def test_clone_fork_rewind_and_prune(cli, runner, sessions, artifacts):
    await say(runner, "one")
    second = (await say(runner, "two")).invocation_id
    clone = await sessions.clone(**CHAT)
    assert clone.events == (await sessions.get_session(**CHAT)).events
    await sessions.fork(**CHAT, before_invocation_id=second, new_session_id="fork")
    saved = await artifacts.load_artifact(**ADA, session_id="fork", filename="note.txt")
    assert saved.text == "one"
    assert text(await say(runner, "other", "fork")) == "one other"
    with pytest.raises(AlreadyExistsError):
        await sessions.clone(**CHAT, new_session_id="fork")
    with pytest.raises(InvocationNotFoundError):
        await sessions.rewind(**CHAT, before_invocation_id="none")
    await sessions.delete_session(**ADA, session_id=clone.id)
    assert (await sessions.rewind(**CHAT, turn=1)).events == []
    assert "two" in cli("log --all")
    assert len(await sessions.prune(**CHAT)) == 1
    assert "two" not in cli("log --all")


async def test_the_contract_of_a_session_service(sessions):
    odd = {"app_name": "a/b", "user_id": "c d@1", "session_id": "e:f/.."}
    session = await sessions.create_session(**odd, state={"user:k": 1, "temp:t": 2})
    with pytest.raises(AlreadyExistsError):
        await sessions.create_session(**odd)
    picture = types.Part.from_bytes(data=b"\xff\xfe\xfd", mime_type="image/png")
    events = [said(f"{n}", timestamp=n) for n in range(5)]
    events.append(said([picture], timestamp=5, actions=EventActions(state_delta={"temp:u": 3})))
    await asyncio.gather(*(sessions.append_event(session, event) for event in events))
    await sessions.append_event(session, said("piece", partial=True))
    assert session.state == {"user:k": 1, "temp:u": 3}
    loaded = await sessions.get_session(**odd)
    assert [it.model_dump() for it in loaded.events] == [it.model_dump() for it in session.events]
    assert loaded.state == {"user:k": 1}
    for config, count in [({"num_recent_events": 2}, 2), ({"after_timestamp": 3}, 3)]:
        assert (
            len((await sessions.get_session(**odd, config=GetSessionConfig(**config))).events)
            == count
        )
    [listed] = (await sessions.list_sessions(app_name="a/b")).sessions
    assert (listed.user_id, listed.id, listed.events) == ("c d@1", "e:f/..", [])
    assert await sessions.get_user_state(app_name="a/b", user_id="c d@1") == {"k": 1}
    assert await sessions.get_user_state(app_name="a/b", user_id="other") == {}
    await sessions.delete_session(**odd)
    assert await sessions.get_session(**odd) is None
    with pytest.raises(SessionNotFoundError):
        await sessions.append_event(session, said("gone"))


async def test_a_compaction_is_an_event_and_shortens_the_export(cli, sessions):
    session = await sessions.create_session(**CHAT)
    summary = EventCompaction(
        start_timestamp=0, end_timestamp=1, compacted_content=types.ModelContent("summary")
    )
    events = [said(f"m{n}", timestamp=n) for n in range(3)]
    events.append(Event(author="user", actions=EventActions(compaction=summary)))
    await sessions.append_events(session, events)
    assert [it.id for it in (await sessions.get_session(**CHAT)).events] == [it.id for it in events]
    assert cli.said("app/ada/chat") == ["summary", "m2"]


async def test_the_contract_of_an_artifact_service(sessions, artifacts):
    file = {**CHAT, "filename": "a/0"}
    parts = [types.Part.from_bytes(data=b"\0\xff", mime_type="image/png"), types.Part(text="")]
    for number, part in enumerate(parts):
        assert (
            await artifacts.save_artifact(**file, artifact=part, custom_metadata={"n": number})
            == number
        )
    assert await sessions.get_session(**CHAT) is None
    await sessions.create_session(**CHAT)
    assert [await artifacts.load_artifact(**file, version=n) for n in range(3)] == [*parts, None]
    first = await artifacts.get_artifact_version(**file, version=0)
    assert (first.mime_type, first.custom_metadata) == ("image/png", {"n": 0})
    link = types.Part(file_data=types.FileData(file_uri=first.canonical_uri))
    await artifacts.save_artifact(**CHAT, filename="a", artifact=link)
    assert await artifacts.load_artifact(**CHAT, filename="a") == parts[0]
    await artifacts.save_artifact(**ADA, filename="mine", artifact=parts[1])
    await artifacts.delete_artifact(**file)
    assert await artifacts.list_artifact_keys(**CHAT) == ["a", "user:mine"]
    assert await artifacts.list_artifact_keys(**ADA) == ["user:mine"]
    assert await artifacts.list_versions(**file) == []


async def test_a_purge_reaches_events_state_and_artifacts(cli, sessions, artifacts):
    session = await sessions.create_session(**CHAT, state={"user:key": "hunter2"})
    await sessions.append_event(session, Event(author="user", content=types.UserContent("hunter2")))
    file = types.Part.from_bytes(data=b"\xff hunter2", mime_type="application/octet-stream")
    await artifacts.save_artifact(**CHAT, filename="key", artifact=file)
    cli("purge --yes --text hunter2")
    session = await sessions.get_session(**CHAT)
    assert session.state["user:key"] == session.events[0].content.parts[0].text == "[purged]"
    file = await artifacts.load_artifact(**CHAT, filename="key")
    assert file.inline_data.data == b"\xff [purged]"
