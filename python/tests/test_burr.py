import copy
import json
import math
import pickle
import random

import pytest
from burr.core import ApplicationBuilder, State, action
from langchain_core.messages import AIMessage, HumanMessage

from convo import NotFoundError, Repo
from convo.burr import AsyncConvoPersister, ConvoPersister


@action(reads=[], writes=["chat_history"])
def ask(state: State, prompt: str) -> State:
    if prompt == "fail":
        raise RuntimeError(prompt)
    return state.append(chat_history={"role": "user", "content": prompt})


@action(reads=[], writes=["chat_history"])
async def ask_async(state: State, prompt: str) -> State:
    return state.append(chat_history={"role": "user", "content": prompt})


def builder(persister, app_id, partition_key=None, **fork):
    return (
        ApplicationBuilder()
        .with_actions(ask=ask_async if persister.is_async() else ask)
        .with_transitions(("ask", "ask"))
        .with_identifiers(app_id=app_id, partition_key=partition_key)
        .initialize_from(persister, True, {"chat_history": []}, "ask", **fork)
        .with_state_persister(persister)
    )


def say(persister, app_id, *prompts, **options):
    app = builder(persister, app_id, **options).build()
    for prompt in prompts:
        app.step(inputs={"prompt": prompt})
    return contents(app.state)


def contents(state):
    return [message["content"] for message in state["chat_history"]]


@pytest.fixture
def persister(path):
    return ConvoPersister(path)


def test_reset_keeps_the_app_id_and_the_old_path(cli, persister, path):
    say(persister, "chat", "one", "two", "three")
    old = Repo(path, "chat").show()
    persister.reset(None, "chat", 0)
    assert say(persister, "chat", "other") == cli.said("chat") == ["one", "other"]
    assert contents(persister.load(None, "chat", 2)["state"]) == ["one", "two", "three"]
    assert contents(persister.load(None, "chat", 1, revision=old.id)["state"]) == ["one", "two"]
    assert "three" in cli("log --graph --all")
    with pytest.raises(NotFoundError, match="no step 7"):
        persister.reset(None, "chat", 7)


def test_the_command_line_decides_what_is_loaded(cli, persister):
    say(persister, "chat", "one", "two", "three", "four")
    cli("--on chat reset 3")
    assert say(persister, "chat") == ["one", "two", "three"]
    cli("--on chat edit 1 --text uno")
    cli("--on chat drop 2")
    cli("--on chat commit --user extra")
    assert say(persister, "chat", "five") == cli.said("chat") == ["uno", "three", "extra", "five"]
    assert say(persister, "chat") == cli.said("chat")


def test_a_fork_shares_its_turns(persister, path):
    say(persister, "a", "one", "two")
    say(persister, "b", "uno", "dos")
    fork = builder(persister, "c", fork_from_app_id="a", fork_from_sequence_id=0).build()
    persister.load(None, "b", 0)
    fork.step(inputs={"prompt": "other"})
    assert Repo(path, "c").show().parent == Repo(path, "a").show(1).id


def test_any_id_is_its_own_application(persister):
    ids = ["a/b", "a%2Fb", "HEAD", "-x", "7", "a b:c..d@1", "é", "a@b.org"]
    for partition in (None, "a", "a/b"):
        for app_id in ids:
            say(persister, app_id, f"{partition} {app_id}", partition_key=partition)
    for partition in (None, "a", "a/b"):
        assert sorted(persister.list_app_ids(partition)) == sorted(ids)
        for app_id in ids:
            assert contents(persister.load(partition, app_id)["state"]) == [f"{partition} {app_id}"]
    assert persister.load("none", None) is None


def test_a_failed_step_is_saved_as_failed(persister):
    with pytest.raises(RuntimeError):
        say(persister, "chat", "one", "fail")
    assert persister.load(None, "chat")["status"] == "failed"
    assert say(persister, "chat", "two") == ["one", "two"]


def test_odd_values_and_keys_stay_with_their_application(cli, persister):
    values = {"user:name": 1, "temp:x": [2], "%y": "\ud800", "loss": [math.inf]}
    values["messages"] = [HumanMessage("hi", id="1"), AIMessage("hello", id="2")]
    persister.save(None, "a", 0, "step", State(values), "completed")
    persister.save(None, "b", 0, "step", State({}), "completed")
    persister = pickle.loads(pickle.dumps(persister))
    assert persister.load(None, "a")["state"].get_all() == values
    assert persister.load(None, "b")["state"].get_all() == {}
    assert cli.said("a") == ["hi", "hello"]


@pytest.mark.parametrize("seed", range(4))
def test_every_change_to_the_list_is_saved_and_read_as_the_conversation(persister, path, seed):
    dice, history, saved = random.Random(seed), [], []
    for step in range(80):
        target, change = dice.choice(history or [None]), dice.randrange(9)
        if not target or change < 4:
            role = dice.choice(["user", "assistant"]) if history else "system"
            history.append({"role": role, "content": f"m{step}", "extra": {"scores": [0]}})
        elif change == 4:
            target["content"] += "!"
        elif change == 5:
            target["extra"]["scores"][0] = dice.choice([0, 0.0, -0.0, False])
        elif change == 6:
            history.remove(target)
        elif change == 7:
            history[:] = json.loads(json.dumps(history[dice.randrange(3) :]))
        persister.save(None, "chat", step, "step", State({"messages": history}), "completed")
        saved.append(copy.deepcopy(history))
    repo = Repo(path, "chat")
    for step, expected in enumerate(saved):
        assert repr(persister.load(None, "chat", step)["state"]["messages"]) == repr(expected)
        assert [it["content"] for it in repo.messages(step + 1)] == [
            it["content"] for it in expected
        ]


@pytest.mark.anyio
async def test_the_async_twin(path):
    persister = AsyncConvoPersister(path)
    app = await builder(persister, "a").abuild()
    for prompt in ("one", "two"):
        await app.astep(inputs={"prompt": prompt})
    await persister.reset(None, "a", 0)
    fork = await builder(persister, "b", fork_from_app_id="a").abuild()
    await fork.astep(inputs={"prompt": "other"})
    assert contents((await persister.load(None, "b"))["state"]) == ["one", "other"]
    assert Repo(path, "b").show().parent == Repo(path, "a").show().id
    assert sorted(await persister.list_app_ids(None)) == ["a", "b"]


def test_a_purge_reaches_every_kind_of_value(cli, path):
    state = State({"chat_history": [AIMessage("a hunter2 b")], "raw": b"hunter2"})
    ConvoPersister(path).save(None, "chat", 0, "ask", state, "completed")
    cli("purge --yes --text hunter2")
    loaded = ConvoPersister(path).load(None, "chat")["state"]
    assert (loaded["chat_history"][0].content, loaded["raw"]) == ("a [purged] b", "b'[purged]'")
