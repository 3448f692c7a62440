"""A Burr chat with a back button: the conversation keeps its id, and nothing is deleted."""

import sys
import tempfile

from burr.core import Application, ApplicationBuilder, State, action

from convo.burr import ConvoPersister


@action(reads=[], writes=["chat_history"])
def ask(state: State, prompt: str) -> State:
    return state.append(chat_history={"role": "user", "content": prompt})


@action(reads=["chat_history"], writes=["chat_history"])
def answer(state: State) -> State:
    reply = f"You said: {state['chat_history'][-1]['content']}"  # Call a model here.
    return state.append(chat_history={"role": "assistant", "content": reply})


def chat(persister: ConvoPersister) -> Application:
    return (
        ApplicationBuilder()
        .with_actions(ask, answer)
        .with_transitions(("ask", "answer"), ("answer", "ask"))
        .with_identifiers(app_id="trip")
        .initialize_from(
            persister, resume_at_next_action=True, default_state={}, default_entrypoint="ask"
        )
        .with_state_persister(persister)
        .build()
    )


def main(path: str) -> None:
    persister = ConvoPersister(path)
    for prompt in ("Plan a trip", "To Oslo"):
        chat(persister).run(halt_after=["answer"], inputs={"prompt": prompt})

    persister.reset(None, "trip", 1)  # Back to the first answer.
    *_, state = chat(persister).run(halt_after=["answer"], inputs={"prompt": "To Lisbon"})

    said = [message["content"] for message in state["chat_history"]]
    assert said[::2] == ["Plan a trip", "To Lisbon"]
    print(*said, f"Both paths: convo -C {path} log --graph --all", sep="\n")


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else tempfile.mkdtemp())
