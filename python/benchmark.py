"""Times convo beside each framework's own SQLite store, on one chat that gains a message a step.

    python -P python/benchmark.py [langgraph delta burr adk] [--steps 100 1000 5000]

Every store syncs each write to disk. A step is the median over the chat. A load is of the whole
chat, in a new process: the first, and the median of those after it. `CONVO_CORPUS` names a folder
of real conversations; without it the messages are made up.
"""

import argparse
import asyncio
import itertools
import json
import multiprocessing
import operator
import os
import random
import sqlite3
import statistics
import tempfile
import time
from pathlib import Path
from typing import Annotated, TypedDict

REAL_RUNS = "openai/tau-bench-gpt-4o-airline.json"
LOADS = 9


class Burr:
    name = "Burr `SQLitePersister`"

    def __init__(self, folder, is_convo):
        from burr.core.persistence import SQLitePersister

        from convo.burr import ConvoPersister

        self.store = ConvoPersister(folder) if is_convo else SQLitePersister(f"{folder}/db")
        self.store.initialize()
        self.close = self.store.close if is_convo else self.store.cleanup

    def steps(self, chat):
        from burr.core import State

        for number in range(len(chat)):
            # Burr copies the list, and each message in it, whenever it appends.
            history = [{"role": role, "content": text} for role, text in chat[: number + 1]]
            state = State({"chat_history": history, "__SEQUENCE_ID": number, "__PRIOR_STEP": "say"})
            yield timed(self.store.save, None, "chat", number, "say", state, "completed")

    def load(self):
        return self.store.load(None, "chat")["state"]["chat_history"]


class LangGraph:
    name = "LangGraph `SqliteSaver`"

    def __init__(self, folder, is_convo):
        from langgraph.checkpoint.sqlite import SqliteSaver

        from convo.langgraph import ConvoSaver

        self.thread = {"configurable": {"thread_id": "chat"}}
        if is_convo:
            self.store = ConvoSaver(folder)
            self.close = self.store.close
        else:
            self.store = SqliteSaver(sqlite3.connect(f"{folder}/db"))
            self.close = self.store.conn.close
            self.store.setup()

    def channel(self):
        return operator.add

    def steps(self, chat):
        calls = self.calls_of_a_graph(chat)
        for writes, put in zip(calls["put_writes"], calls["put"][1:], strict=True):
            if put is calls["put"][1]:
                self.store.put(*calls["put"][0])
            yield timed(self.store.put_writes, *writes) + timed(self.store.put, *put)

    def calls_of_a_graph(self, chat):
        """What a real graph asks of its saver, to be played back without the graph's own time."""
        from langchain_core.messages import convert_to_messages
        from langgraph.checkpoint.memory import InMemorySaver
        from langgraph.graph import END, START, StateGraph

        calls, messages = {"put": [], "put_writes": []}, convert_to_messages(chat)

        class Recorder(InMemorySaver):
            get_next_version = type(self.store).get_next_version

            def put(self, *arguments):
                calls["put"].append(arguments)

            def put_writes(self, config, writes, task_id, task_path=""):
                calls["put_writes"].append((config, list(writes), task_id, task_path))

        class Chat(TypedDict):
            messages: Annotated[list, self.channel()]

        builder = StateGraph(Chat).add_node("say", lambda _: {"messages": [messages.pop(0)]})
        builder.add_edge(START, "say").add_conditional_edges(
            "say", lambda _: "say" if messages else END
        )
        config = self.thread | {"recursion_limit": len(chat) + 1}
        first = {"messages": [messages.pop(0)]}
        builder.compile(checkpointer=Recorder()).invoke(first, config, durability="sync")
        return calls

    def load(self):
        return self.store.get(self.thread)["channel_values"]["messages"]


class Delta(LangGraph):
    name = "LangGraph `SqliteSaver`, `DeltaChannel`"

    def channel(self):
        from langgraph.channels import DeltaChannel

        return DeltaChannel(lambda messages, batches: [*messages, *itertools.chain(*batches)])

    def load(self):
        latest = self.store.get_tuple(self.thread)
        if snapshot := latest.checkpoint["channel_values"].get("messages"):
            return snapshot.value
        read = self.store.get_delta_channel_history
        history = read(config=latest.config, channels=["messages"])["messages"]
        seed = history["seed"].value if "seed" in history else []
        return [*seed, *(message for *_, batch in history["writes"] for message in batch)]


class Adk:
    name = "ADK `SqliteSessionService`"

    def __init__(self, folder, is_convo):
        from google.adk.sessions.sqlite_session_service import SqliteSessionService

        from convo.adk import ConvoSessionService

        self.run = asyncio.Runner().run
        self.ids = {"app_name": "app", "user_id": "user", "session_id": "chat"}
        self.store = (
            ConvoSessionService(folder) if is_convo else SqliteSessionService(f"{folder}/db")
        )
        self.close = self.store.close if is_convo else lambda: None

    def steps(self, chat):
        from google.adk.events import Event
        from google.genai import types

        async def append(session, number, role, text):
            content = types.UserContent(text) if role == "user" else types.ModelContent(text)
            event = Event(author=role, invocation_id=f"e-{number // 2}", content=content)
            start = time.perf_counter()
            await self.store.append_event(session, event)
            return time.perf_counter() - start

        session = self.run(self.store.create_session(**self.ids))
        for number, message in enumerate(chat):
            yield self.run(append(session, number, *message))

    def load(self):
        events = []

        async def load():
            events.extend((await self.store.get_session(**self.ids)).events)

        self.run(load())
        return events


FRAMEWORKS = {"langgraph": LangGraph, "delta": Delta, "burr": Burr, "adk": Adk}


def timed(call, *arguments):
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def chat_of(steps):
    """Roles and texts."""
    if corpus := os.environ.get("CONVO_CORPUS"):
        runs = json.loads(Path(corpus, REAL_RUNS).read_text())
        said = [(it["role"], it["content"]) for run in runs for it in run["traj"]]
        said = [(role, text) for role, text in said if role in ("user", "assistant") and text]
        return list(itertools.islice(itertools.cycle(said), steps))
    dice = random.Random(1)
    words = ["".join(dice.choices("etaoinshrdlu", k=dice.randint(2, 8))) for _ in range(2000)]
    roles = itertools.cycle(("user", "assistant"))
    return [(next(roles), " ".join(dice.choices(words, k=35))) for _ in range(steps)]


def time_loads(framework, folder, is_convo, steps):
    store = framework(folder, is_convo)
    times = [timed(store.load) for _ in range(LOADS + 1)]
    assert len(store.load()) == steps
    return times[0] * 1e3, statistics.median(times[1:]) * 1e3


def race(framework, steps):
    """The two stores take turns, so that they share the machine's moods."""
    with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as theirs:
        sides = [(ours, True), (theirs, False)]
        stores = [framework(*side) for side in sides]
        runs, times = [store.steps(chat_of(steps)) for store in stores], [[], []]
        while len(times[0]) < steps:
            for run, taken in zip(runs, times, strict=True):
                taken.extend(itertools.islice(run, 50))
        for store, taken, side in zip(stores, times, sides, strict=True):
            store.close()
            size = sum(file.stat().st_size for file in Path(side[0]).rglob("*") if file.is_file())
            with multiprocessing.get_context("spawn").Pool(1) as process:
                loads = process.apply(time_loads, (framework, *side, steps))
            yield statistics.median(taken) * 1e3, size / 1e6, *loads


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("frameworks", nargs="*", default=FRAMEWORKS, help=", ".join(FRAMEWORKS))
    parser.add_argument("--steps", nargs="+", type=int, default=[100, 1000, 5000])
    arguments = parser.parse_args()
    print("| convo / peer | steps | a step, ms | on disk, MB | first load, ms | later loads, ms |")
    print("| --- " * 6 + "|")
    for name, steps in itertools.product(arguments.frameworks, arguments.steps):
        figures = zip(*race(FRAMEWORKS[name], steps), strict=True)
        cells = [f"{ours:.2f} / {theirs:.2f}" for ours, theirs in figures]
        print("|", " | ".join([FRAMEWORKS[name].name, str(steps), *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
