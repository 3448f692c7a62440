"""Times convo beside LangGraph's `PostgresSaver` on one server, with 1 and 16 writers.

    python python/benchmark_postgres.py postgres://user:password@host/db

Each writer is a process that saves a chat of its own, one message a step, exactly as a real graph
asked for it. Each side works in a schema that is dropped afterwards. Sizes are of tables and
indexes, as the run left them and without their dead rows.
It needs `langgraph-checkpoint-postgres` and `psycopg[binary]`.
"""

import argparse
import multiprocessing
import secrets
import time

import psycopg
from langgraph.checkpoint.postgres import PostgresSaver

from benchmark import LangGraph, chat_of
from convo.langgraph import ConvoSaver

TABLES = """SELECT oid::regclass FROM pg_class
    WHERE relkind = 'r' AND relnamespace = %s::regnamespace"""


class Writer(LangGraph):
    def __init__(self, url, schema, is_convo, thread):
        self.thread = {"configurable": {"thread_id": thread}}
        if is_convo:
            self.store = ConvoSaver(f"{url}{'&' if '?' in url else '?'}schema={schema}")
        else:
            options = {
                "options": f"-c search_path={schema}",
                "row_factory": psycopg.rows.dict_row,
            }
            connection = psycopg.connect(url, autocommit=True, prepare_threshold=0, **options)
            self.store = PostgresSaver(connection)


def write(side, number, steps, gate, ends):
    writer = Writer(*side, f"chat-{number}")
    # No two chats share a message, which convo would store once.
    chat = [(role, f"{number}: {text}") for role, text in chat_of(steps)]
    calls = writer.calls_of_a_graph(chat)
    gate.wait()
    writer.store.put(*calls["put"][0])
    for writes, put in zip(calls["put_writes"], calls["put"][1:], strict=True):
        writer.store.put_writes(*writes)
        writer.store.put(*put)
    ends.wait()
    assert len(writer.load()) == steps


def megabytes(database, schema):
    size = f"SELECT sum(pg_total_relation_size(oid)) FROM ({TABLES}) AS tables"
    return int(database.execute(size, [schema]).fetchone()[0]) / 1e6


def run(url, is_convo, writers, steps):
    """Steps a second, and megabytes before and after a vacuum."""
    schema, context = (
        f"benchmark_{secrets.token_hex(4)}",
        multiprocessing.get_context("spawn"),
    )
    side = (url, schema, is_convo)
    with psycopg.connect(url, autocommit=True) as database:
        database.execute(f"CREATE SCHEMA {schema}")
        try:
            first = Writer(*side, "").store
            if not is_convo:
                first.setup()
            gate, ends = (context.Barrier(writers + 1, timeout=900) for _ in range(2))
            arguments = [(side, number, steps, gate, ends) for number in range(writers)]
            processes = [context.Process(target=write, args=each) for each in arguments]
            for process in processes:
                process.start()
            gate.wait()
            start = time.perf_counter()
            ends.wait()
            taken = time.perf_counter() - start
            for process in processes:
                process.join()
                assert process.exitcode == 0
            left = megabytes(database, schema)
            for (table,) in database.execute(TABLES, [schema]).fetchall():
                database.execute(f"VACUUM FULL {table}")
            return writers * steps / taken, left, megabytes(database, schema)
        finally:
            database.execute(f"DROP SCHEMA {schema} CASCADE")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("url")
    parser.add_argument("--writers", type=int, nargs="+", default=[1, 16])
    parser.add_argument("--steps", type=int, default=500)
    given = parser.parse_args()
    for writers in given.writers:
        ours, theirs = (run(given.url, side, writers, given.steps) for side in (True, False))
        label = f"{writers} x {given.steps} messages"
        cells = f"{ours[0]:.0f} | `PostgresSaver` {theirs[0]:.0f} | {ours[0] / theirs[0]:.2f}"
        print(f"| steps a second, {label} | {cells} |")
        for what, own, peer in zip(("size", "vacuumed size"), ours[1:], theirs[1:], strict=True):
            cells = f"{own:.2f} MB | `PostgresSaver` {peer:.2f} MB | {peer / own:.2f}"
            print(f"| {what}, {label} | {cells} |")


if __name__ == "__main__":
    main()
