"""A LangGraph chat that is taken back from outside the graph, and goes on from there."""

import sys
import tempfile

from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph

from convo import Repo
from convo.langgraph import ConvoSaver


def answer(state: MessagesState) -> MessagesState:
    return {
        "messages": [AIMessage(f"You said: {state['messages'][-1].text}")]
    }  # Call a model here.


def main(path: str) -> None:
    builder = StateGraph(MessagesState).add_node(answer).add_edge(START, "answer")
    graph = builder.compile(checkpointer=ConvoSaver(path))
    thread = {"configurable": {"thread_id": "trip"}}
    for prompt in ("Plan a trip", "To Oslo"):
        graph.invoke({"messages": [("user", prompt)]}, thread)

    Repo(path, "trip").reset(":/You said: Plan")  # As `convo --on trip reset` would.
    state = graph.invoke({"messages": [("user", "To Lisbon")]}, thread)

    said = [message.text for message in state["messages"]]
    assert said[::2] == ["Plan a trip", "To Lisbon"]
    print(*said, f"Both paths: convo -C {path} log --graph --all", sep="\n")


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else tempfile.mkdtemp())
