"""A small coding agent on each provider's official client, to be run under `convo replay`.

Usage: agent.py CLIENT [stream]

It works through the prompts in tasks.txt, with one tool that runs a shell command.
"""

import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

SYSTEM = "You edit files."
MODEL = "any-model"
SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}}

# Sends a prompt, runs the tools that the model calls for, and returns its last words.
Ask = Callable[[str], str]


def shell(command: str) -> str:
    """Runs a shell command."""
    return subprocess.check_output(["sh", "-c", command], text=True)


def chat_completions(stream: bool) -> Ask:
    from openai import OpenAI

    chat = OpenAI(_strict_response_validation=True).chat.completions
    history: list[Any] = [{"role": "system", "content": SYSTEM}]
    tools = [{"type": "function", "function": {"name": "shell", "parameters": SCHEMA}}]

    def ask(prompt: str) -> str:
        history.append({"role": "user", "content": prompt})
        while True:
            request = {"model": MODEL, "messages": history, "tools": tools}
            if stream:
                options = {"include_usage": True}
                with chat.stream(**request, stream_options=options) as events:
                    response = events.get_final_completion()
            else:
                response = chat.create(**request)
            assert response.usage.total_tokens > 0
            choice = response.choices[0]
            history.append(choice.message)
            if choice.finish_reason != "tool_calls":
                return choice.message.content
            for call in choice.message.tool_calls:
                output = shell(**json.loads(call.function.arguments))
                history.append(
                    {"role": "tool", "tool_call_id": call.id, "content": output}
                )

    return ask


def responses(stream: bool) -> Ask:
    """It resends the history when it streams, and else names the previous response."""
    from openai import OpenAI

    api = OpenAI(_strict_response_validation=True).responses
    tools = [{"type": "function", "name": "shell", "parameters": SCHEMA}]
    request: dict[str, Any] = {"model": MODEL, "instructions": SYSTEM, "tools": tools}
    items: list[Any] = []

    def ask(prompt: str) -> str:
        items.append({"role": "user", "content": prompt})
        while True:
            if stream:
                with api.stream(**request, input=items) as events:
                    kind = "response.output_text.delta"
                    text = "".join(one.delta for one in events if one.type == kind)
                    response = events.get_final_response()
                assert text == response.output_text
                items.extend(response.output)
            else:
                response = api.create(**request, input=items)
                request["previous_response_id"] = response.id
                items.clear()
            calls = [item for item in response.output if item.type == "function_call"]
            if not calls:
                return response.output_text
            for call in calls:
                output = shell(**json.loads(call.arguments))
                kind = "function_call_output"
                items.append({"type": kind, "call_id": call.call_id, "output": output})

    return ask


def messages(stream: bool) -> Ask:
    from anthropic import Anthropic

    api = Anthropic(_strict_response_validation=True).messages
    history: list[Any] = []
    tools = [{"name": "shell", "input_schema": SCHEMA}]
    request = {"model": MODEL, "max_tokens": 99, "system": SYSTEM, "tools": tools}

    def ask(prompt: str) -> str:
        history.append({"role": "user", "content": prompt})
        while True:
            if stream:
                with api.stream(**request, messages=history) as events:
                    reply = events.get_final_message()
            else:
                reply = api.create(**request, messages=history)
            history.append({"role": "assistant", "content": reply.content})
            if reply.stop_reason != "tool_use":
                return reply.content[-1].text
            assert reply.content[0].signature == "c2lnbmVk"
            results = [
                {
                    "type": "tool_result",
                    "tool_use_id": b.id,
                    "content": shell(**b.input),
                }
                for b in reply.content
                if b.type == "tool_use"
            ]
            history.append({"role": "user", "content": results})

    return ask


def gemini(stream: bool) -> Ask:
    """The client runs the tool loop itself."""
    from google import genai

    client = genai.Client()
    config = {"system_instruction": SYSTEM, "tools": [shell]}
    chat = client.chats.create(model=MODEL, config=config)

    def ask(prompt: str, keep_open: object = client) -> str:
        if not stream:
            return chat.send_message(prompt).text
        text = ""
        for chunk in chat.send_message_stream(prompt):
            text = "" if chunk.function_calls else text + (chunk.text or "")
        return text

    return ask


CLIENTS = {
    client.__name__: client
    for client in (chat_completions, responses, messages, gemini)
}

if __name__ == "__main__":
    ask = CLIENTS[sys.argv[1]](sys.argv[2:] == ["stream"])
    for task in Path("tasks.txt").read_text().splitlines():
        print(ask(task))
