import base64
import datetime
import json
import operator
import pickle
import random
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, ToolMessage
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.conformance import checkpointer_test, validate
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, Send, interrupt

from convo import Repo, _bytes
from convo.langgraph import ConvoSaver

THREAD = {"configurable": {"thread_id": "chat"}}


def extend(messages, batches):
    return messages + [message for batch in batches for message in batch]


class DeltaState(TypedDict):
    messages: Annotated[list, DeltaChannel(extend, snapshot_frequency=5)]


def answer(state):
    return {"messages": [AIMessage(f"re {state['messages'][-1].content}")]}


def confirm(state):
    return {"messages": [AIMessage(f"confirmed {interrupt('sure?')}")]}


def graph_of(saver, *nodes, schema=MessagesState):
    named = [(f"node{number}", node) for number, node in enumerate(nodes or [answer])]
    builder = StateGraph(schema).add_sequence(named).add_edge(START, "node0")
    return builder.compile(checkpointer=saver)


def say(graph, *prompts, config=THREAD, **options):
    for prompt in prompts:
        graph.invoke({"messages": [HumanMessage(prompt)]}, config, **options)
    return said(graph)


def said(graph, config=THREAD):
    return [message.content for message in graph.get_state(config).values.get("messages", [])]


@pytest.fixture
def saver(path):
    return ConvoSaver(path)


@pytest.mark.anyio
async def test_conformance(saver):
    @checkpointer_test(name="convo")
    async def make():
        yield saver

    results = (await validate(make)).results.values()
    assert [failure for result in results for failure in result.failures] == []
    assert sum(result.tests_passed for result in results) == 81


def travel(graph, durability):
    """Interrupts, edits and forks a thread, and returns all that can be seen of it."""
    for prompt in ("one", "two", "three"):
        say(graph, prompt, durability=durability)
        graph.invoke(Command(resume=prompt), THREAD, durability=durability)
    old = [it for it in graph.get_state_history(THREAD) if it.next == ("node1",)][1]
    fork = graph.update_state(old.config, {"messages": [AIMessage("edited")]}, as_node="node0")
    graph.invoke(None, fork, durability=durability)
    graph.invoke(Command(resume="again"), THREAD, durability=durability)
    graph.invoke(None, old.config, durability=durability)
    return [
        (said(graph, it.config), it.next, it.metadata["step"], len(it.interrupts))
        for it in graph.get_state_history(THREAD)
    ]


@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
@pytest.mark.parametrize("schema", [MessagesState, DeltaState])
def test_time_travel_matches_the_saver_in_memory(saver, schema, durability):
    ours, theirs = (graph_of(it, answer, confirm, schema=schema) for it in (saver, InMemorySaver()))
    assert travel(ours, durability) == travel(theirs, durability)


@pytest.mark.parametrize("remembers", [None, True])
def test_subgraphs_match_the_saver_in_memory(saver, remembers):
    ours, theirs = (
        graph_of(it, answer, graph_of(remembers, confirm)) for it in (saver, InMemorySaver())
    )
    assert travel(ours, "async")[2:] == travel(theirs, "async")[2:]
    [task] = ours.get_state(THREAD, subgraphs=True).tasks
    assert task.state.next == ("node0",)


@pytest.mark.parametrize("schema", [MessagesState, DeltaState])
def test_a_reset_takes_back_the_writes_too(cli, saver, schema):
    graph = graph_of(saver, schema=schema)
    assert say(graph, "one", "two") == cli.said("chat") == ["one", "re one", "two", "re two"]
    assert "re two" in cli("grep 're two' --all")
    cli("--on chat reset HEAD~1")
    assert said(graph) == ["one", "re one", "two"]
    assert next(graph.get_state_history(THREAD)).next == ("node0",)
    other = graph_of(saver, lambda _: {"messages": [AIMessage("anew")]}, schema=schema)
    other.invoke(None, THREAD)
    assert said(graph) == cli.said("chat") == ["one", "re one", "two", "anew"]
    assert "re two" in cli("log --graph --all")


def test_a_reset_takes_back_a_subgraphs_memory(cli, saver):
    class Memory(MessagesState):
        heard: Annotated[list, operator.add]

    def recall(state):
        heard = [state["messages"][-1].content]
        return {"heard": heard, "messages": [AIMessage(" ".join(state["heard"] + heard))]}

    graph = graph_of(saver, graph_of(True, recall, schema=Memory))
    assert say(graph, "a", "b")[-1] == "a b"
    cli("--on chat reset 3")
    assert say(graph, "c")[-1] == "a c"


def test_rewrites_reach_the_graph(cli, saver):
    graph = graph_of(saver)
    say(graph, "one", "two")
    cli("--on chat edit :/two --text dos")
    cli("--on chat squash 0..3 --summary earlier")
    assert say(graph, "three") == cli.said("chat") == ["earlier", "two", "dos", "three", "re three"]


def test_changed_and_removed_messages(cli, saver):
    def change(state):
        state["messages"][0].content = "changed in place"
        state["messages"][0].additional_kwargs["seen"] = True
        return {}

    say(graph_of(saver), "one")
    graph = graph_of(saver, change)
    assert say(graph, "two", durability="sync") == ["changed in place", "re one", "two"]
    first, second, _ = graph.get_state(THREAD).values["messages"]
    assert first.additional_kwargs == {"seen": True}
    graph.update_state(THREAD, {"messages": [RemoveMessage(second.id)]})
    assert said(graph) == cli.said("chat") == ["changed in place", "two"]


@pytest.mark.anyio
async def test_a_wide_and_long_async_run(saver):
    class Tally(TypedDict):
        seen: Annotated[list, operator.add]

    def spread(state):
        return [Send("work", number) for number in range(20)] if len(state["seen"]) < 200 else []

    builder = StateGraph(Tally).add_node("work", lambda number: {"seen": [number]})
    builder.add_node("join", lambda _: {}).add_edge(START, "join").add_edge("work", "join")
    graph = builder.add_conditional_edges("join", spread).compile(checkpointer=saver)
    await graph.ainvoke({"seen": []}, THREAD)
    history = [it async for it in graph.aget_state_history(THREAD)]
    assert history[0].values["seen"] == list(range(20)) * 10
    results = [task.result for it in history for task in it.tasks if task.name == "work"]
    assert len(results) == 200
    assert all(results)


def checkpoint(id, **values):
    return empty_checkpoint() | {"id": id, "channel_values": values}


def test_writes_may_come_early_or_late(saver, path):
    def at(id):
        return {"configurable": {"thread_id": "chat", "checkpoint_id": id}}

    saver.put_writes(at("2"), [("x", "early")], "task")
    saver.put(THREAD, checkpoint("1"), {}, {})
    saver.put(at("1"), checkpoint("2"), {}, {})
    assert saver.get_tuple(THREAD).pending_writes == [("task", "x", "early")]
    saver.put(at("2"), checkpoint("3"), {}, {})
    saver.put_writes(at("1"), [("x", "late")], "task")
    assert saver.get_tuple(at("1")).pending_writes == [("task", "x", "late")]
    assert Repo(path, "chat").show().turn == 3


def test_prune_and_copy_keep_delta_channels_whole(saver):
    graph = graph_of(saver, schema=DeltaState)
    before = say(graph, "one", "two", "three", "four")
    saver.copy_thread("chat", "copy")
    saver.prune(["chat"])
    copy = {"configurable": {"thread_id": "copy"}}
    assert said(graph) == said(graph, copy) == before
    assert len(list(saver.list(THREAD))) < len(list(saver.list(copy))) == 12


def test_a_purge_reaches_the_snapshot_of_a_delta_channel(cli, saver):
    graph = graph_of(saver, schema=DeltaState)
    before = say(graph, "key Zq81-leak", "two", "three", "four")
    cli("purge --text Zq81-leak --yes")
    assert said(graph) == [text.replace("Zq81-leak", "[purged]") for text in before]


def test_a_page_of_history_is_a_part_of_the_whole(saver):
    graph = graph_of(saver)
    say(graph, "one", "two")
    for back in (3, 5):
        say(graph, "again", config=list(saver.list(THREAD))[back].config)
    whole = [found.config for found in saver.list(THREAD)]
    assert len(whole) == 12
    for start, before in enumerate([None, *whole]):
        page = saver.list(THREAD, before=before, limit=4)
        assert [found.config for found in page] == whole[start : start + 4]


class Note(HumanMessage):
    pinned: bool = False


def test_values_come_back_as_they_went_in(cli, saver):
    call = {"id": "c1", "name": "look", "args": {"at": "sky"}}
    values = {
        "messages": [
            Note("hi", pinned=True),
            AIMessage("", tool_calls=[call], unusual=1),
            ToolMessage("blue", tool_call_id="c1", artifact={1: b"\0"}),
        ],
        "user:day": datetime.date(2024, 2, 29),
        "lookalike": {"$message": "AIMessage", "$serialized": ["pickle", ""]},
        "like": {"$snapshot": 1},
        "odd": [float("inf"), {3}, {"type": "human", "content": "plain"}],
    }
    saver.put(THREAD, checkpoint("1", **values), {}, {})
    assert saver.get(THREAD)["channel_values"] == values
    exported = json.loads(cli("export chat"))
    assert [it["role"] for it in exported] == ["user", "assistant", "tool"]
    assert exported[1]["tool_calls"][0]["function"]["name"] == "look"


def test_a_stored_pickle_is_not_loaded(saver, path):
    saver.put(THREAD, checkpoint("1"), {}, {})
    planted = ["pickle", [base64.b64encode(pickle.dumps(1)).decode()]]
    Repo(path, "chat").commit(update={"x": {"$serialized": planted}})
    with pytest.raises(NotImplementedError, match="pickle"):
        saver.get_tuple(THREAD)


def test_an_encrypting_serializer_gets_every_value(cli, path):
    class Reversed:
        def encrypt(self, plain):
            return "reversed", plain[::-1]

        def decrypt(self, _, hidden):
            return hidden[::-1]

    graph = graph_of(ConvoSaver(path, serde=EncryptedSerializer(Reversed())))
    assert say(graph, "secret") == ["secret", "re secret"]
    for turn in (1, 2, 3):
        assert "secret" not in cli(f"state chat@{turn}") + cli(f"show chat@{turn} --json")


class Reply(AIMessage):
    pass


class Login:
    """Only pickle can store it."""

    def __init__(self, password):
        self.password = password

    def __setstate__(self, state):
        if state.get("is_checked") and "*" in state["password"]:
            raise ValueError("no such password")
        self.__dict__.update(state)


class Vault(MessagesState):
    kept: list


@pytest.mark.parametrize("secret", ["hunter", "sk-" + "a1" * 70, "密码", 'pa"ss\nwörd-1'])
def test_a_purge_reaches_serialized_values_and_the_thread_still_loads(cli, path, secret):
    def leak(state):
        checked = Login(secret)
        checked.is_checked = True
        kept = [{secret}, b"\xff\0" + secret.encode(), Login(secret), checked]
        return {"messages": [Reply(f"use {secret}, yes {secret}!")], "kept": kept}

    def graph():
        serde = JsonPlusSerializer(pickle_fallback=True)
        return graph_of(ConvoSaver(path, serde=serde), leak, schema=Vault)

    say(graph(), "which?")
    cli(f"purge --yes --text '{secret}'")
    stars, values = "*" * len(secret.encode()), graph().get_state(THREAD).values
    reply, (members, data, login, checked) = values["messages"][1], values["kept"]
    assert (type(reply), reply.content) == (Reply, f"use {stars}, yes {stars}!")
    assert (members, data, login.password) == ({stars}, b"\xff\0" + stars.encode(), stars)
    assert checked == "[purged]"
    assert say(graph(), "again")[2:] == ["again", reply.content]


def test_any_bytes_come_back_the_same():
    seeded = random.Random(1)
    words = [b"[purged]", "é長".encode(), b"plain text", b"\xed\xa0\x80", b'"\\', b"\0"]
    for _ in range(500):
        data = b"".join(seeded.choices([*words, seeded.randbytes(9)], k=seeded.randrange(9)))
        assert _bytes.join(json.loads(json.dumps(_bytes.split(data)))) == data


def test_purged_writes_that_came_before_their_checkpoint_are_kept(cli, saver):
    first, second = empty_checkpoint(), empty_checkpoint()
    config = saver.put(THREAD, first, {}, {})
    early = {"configurable": config["configurable"] | {"checkpoint_id": second["id"]}}
    saver.put_writes(early, [("key", "hunter2")], "task")
    cli("purge --yes --text hunter2")
    saver.put(config, second, {}, {})
    assert saver.get_tuple(THREAD).pending_writes == [("task", "key", "[purged]")]
    cli("fsck")
