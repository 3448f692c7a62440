import asyncio
import multiprocessing
import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

import convo
from convo import Repo


@pytest.fixture
def repo(path):
    repo = Repo(path, "chat")
    for turn in range(1, 5):
        repo.commit(**{"user" if turn % 2 else "assistant": f"say {turn}"}, update={"turn": turn})
    return repo


def said(repo, revision="HEAD"):
    return [message["content"] for message in repo.messages(revision)]


def test_a_new_branch_reads_as_empty(path):
    new = Repo(path, "new")
    assert (new.messages(), new.state(), new.log(), new.branches()) == ([], {}, [], [])


def test_values_come_back_as_they_went_in(path):
    repo, state = Repo(path), {"big": 2**80, "text": "é\ud800\n", "list": [{"a": None}, 0.1]}
    first = repo.commit(user="hi", state=state, artifacts={"a.bin": b"\0\xff"}, metadata={"n": [1]})
    repo.commit(unset=["big"], update={"none": None}, artifacts={"a.bin": None})
    assert repo.state(first) == state
    assert repo.state().keys() == {"text", "list", "none"}
    assert repo.artifact("a.bin", 1) == b"\0\xff"
    assert (first.turn, first.metadata, first.branches) == (1, {"n": [1]}, ["main"])
    assert first.time.tzinfo


def test_tool_results_complete_their_turn_and_convert(repo):
    call = {"id": "c1", "type": "function", "function": {"name": "f", "arguments": "{}"}}
    repo.commit(user="go", tools=[{"type": "function", "function": {"name": "f"}}])
    repo.commit({"role": "assistant", "tool_calls": [call]})
    assert repo.commit([{"role": "tool", "tool_call_id": "c1", "content": "ok"}]).turn == 6
    assert repo.messages(format="anthropic")[-1]["content"][0]["tool_use_id"] == "c1"
    assert repo.request(format="anthropic")["tools"][0]["name"] == "f"


def test_reset_prune_and_undo(repo):
    old = repo.show()
    assert repo.reset(2).turn == 2
    assert repo.state() == {"turn": 2}
    assert old.id in [commit.id for commit in repo.log(all=True)]
    assert repo.prune(old) == [old.id]
    assert len(repo.log(all=True)) == 2
    assert [repo.undo().command, repo.undo().command] == ["prune", "reset to turn 2"]
    assert repo.show() == old
    repo.redo()
    assert repo.reset(0) is None


def test_fork_diff_and_rewrites(repo):
    other = repo.fork("other", 2)
    other.commit(user="instead", update={"turn": 9})
    changes = {(it.kind, it.change) for it in repo.diff("chat", "other")}
    assert changes == {("message", "changed"), ("message", "removed"), ("state", "changed")}
    other.rebase("chat")
    other.edit(1, "hello")
    assert other.drop("2..4").turn == 3
    assert said(other) == ["hello", "say 2", "instead"]
    repo.cherry_pick("other")
    repo.squash("0..4", summary="earlier")
    repo.describe(1, "short")
    assert said(repo) == ["earlier", "instead"]
    assert repo.log()[-1].description == "short"


def test_each_failure_has_its_own_exception(repo, tmp_path):
    before = repo.show()
    with pytest.raises(convo.NotFoundError, match="no turn 9") as missing:
        repo.reset(9)
    assert missing.value.hint
    with pytest.raises(convo.ConflictError):
        repo.commit(user="late", expect=repo.show(1))
    with pytest.raises(convo.InvalidError):
        repo.commit({"role": "nobody", "content": "x"})
    with pytest.raises(convo.UsageError):
        repo.export(format="nothing")
    with pytest.raises(TypeError, match="set"):
        repo.commit(update={"a": {1}})
    with pytest.raises(convo.NotFoundError):
        Repo(tmp_path / "absent", create=False)
    assert repo.show() == before


@pytest.mark.parametrize("engine", ["sqlite", "sled"])
def test_the_command_line_shares_an_open_store(cli, path, engine):
    cli(f"init --no-files --engine {engine}")
    repo = Repo(path)
    repo.commit(user="from python")
    cli("commit --assistant 'from the shell'")
    assert said(repo) == cli.said("main") == ["from python", "from the shell"]


def commit_many(repo, name):
    for number in range(10):
        repo.commit(user=f"{name} {number}")


def test_threads_and_tasks_lose_nothing(repo):
    async def tasks():
        await asyncio.gather(*(asyncio.to_thread(commit_many, repo, n) for n in "abcd"))

    with ThreadPoolExecutor(4) as pool:
        running = pool.map(commit_many, [repo] * 4, "efgh")
        asyncio.run(tasks())
        list(running)
    assert len(set(said(repo))) == 84


def commit_large(repo, name):
    repo.commit(artifacts={name: os.urandom(3 << 20)})
    commit_many(repo, name)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forked_processes_outlive_their_parents_handle(repo):
    commit_large(repo, "parent")
    fork = multiprocessing.get_context("fork")
    children = [fork.Process(target=commit_large, args=(repo, n), daemon=True) for n in "abc"]
    for child in children:
        child.start()
    repo.close()
    for child in children:
        child.join(60)
    assert [child.exitcode for child in children] == [0, 0, 0]
    assert len(set(said(pickle.loads(pickle.dumps(repo))))) == 44


def test_keys_are_unset_before_they_are_set_and_one_needs_no_list(path):
    chat = Repo(path)
    chat.commit(user="hi", update={"budget": 1, "b": 2, "days": 3})
    chat.commit(unset="budget")
    chat.commit(unset=["days"], update={"days": 4})
    assert chat.state() == {"b": 2, "days": 4}
