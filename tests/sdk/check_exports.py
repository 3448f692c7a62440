"""Checks exports against the request types of the providers' own Python SDKs, and ADK's.

Usage: check_exports.py CONVO PATH...

Imports each PATH with the CONVO binary, and exports its branches for every provider.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from anthropic.types import message_create_params
from google.adk.sessions import Session
from google.genai import types as gemini
from openai.types.chat import completion_create_params
from openai.types.responses import response_create_params
from pydantic import TypeAdapter, ValidationError

Request = dict[str, Any]

# Data sets hold hundreds of conversations of one shape.
BRANCHES_PER_SOURCE = 20

CHAT = TypeAdapter(completion_create_params.CompletionCreateParamsNonStreaming)
RESPONSES = TypeAdapter(response_create_params.ResponseCreateParamsNonStreaming)
MESSAGES = TypeAdapter(message_create_params.MessageCreateParamsNonStreaming)


def exhaust(value: object) -> None:
    """The SDKs type lists as Iterable, which pydantic validates only as it is read."""
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | Iterator):
        for item in value:
            exhaust(item)


def check_openai(request: Request) -> None:
    exhaust(CHAT.validate_python({"model": "any", **request}))


def check_anthropic(request: Request) -> None:
    exhaust(MESSAGES.validate_python({"model": "any", "max_tokens": 1, **request}))


def check_responses(request: Request) -> None:
    for item in request["input"]:
        fill_in_codex_item(item)
    exhaust(RESPONSES.validate_python(request))


def fill_in_codex_item(item: Request) -> None:
    """Codex sends a model's output back without fields that the SDK types demand of output.

    An export copies those items as Codex sent them. convo never writes such an item itself.
    """
    parts = item["content"] if isinstance(item.get("content"), list) else []
    texts = [part for part in parts if part["type"] == "output_text"]
    if texts or item.get("type") in ("reasoning", "web_search_call"):
        item.setdefault("id", "any")
        item.setdefault("status", "completed")
    for text in texts:
        text.setdefault("annotations", [])
    if item.get("type") == "reasoning" and item.get("content") is None:
        item.pop("content", None)
    if item.get("type") == "web_search_call":
        item.setdefault("action", {"type": "search", "query": ""})


def check_gemini(request: Request) -> None:
    system = [request["systemInstruction"]] if "systemInstruction" in request else []
    for content in system + request["contents"]:
        gemini.Content.model_validate_json(json.dumps(content))
    for tool in request.get("tools", []):
        gemini.Tool.model_validate(tool)
    gemini.GenerationConfig.model_validate(request.get("generationConfig", {}))


def check_adk(session: Request) -> None:
    Session.model_validate_json(json.dumps(session))


CHECKS: dict[str, Callable[[Request], None]] = {
    "openai": check_openai,
    "openai-responses": check_responses,
    "anthropic": check_anthropic,
    "gemini": check_gemini,
    "adk": check_adk,
}


def exports(convo: Path, source: Path) -> Iterator[tuple[str, str, Request]]:
    """Each branch of a source, with each provider and the request for it."""
    with tempfile.TemporaryDirectory() as folder:

        def run(*arguments: str | Path) -> str:
            command = [convo, "-C", folder, *arguments]
            done = subprocess.run(
                command, capture_output=True, encoding="utf-8", check=False
            )
            if done.returncode:
                sys.exit(f"{source}: convo {arguments[0]} failed\n{done.stderr}")
            return done.stdout

        run("init", "--no-files")
        run("import", source)
        for branch in run("branch").splitlines()[:BRANCHES_PER_SOURCE]:
            for provider in CHECKS:
                request = run(
                    "export", f"{branch}@", "--full", "--request", "--format", provider
                )
                yield branch, provider, json.loads(request)


def takes_a_bad_call(provider: str) -> bool:
    """Whether a check is too shallow to notice a tool call whose name is a number."""
    call = {"id": "a", "name": 1}
    chat = {"id": "a", "type": "function", "function": {"name": 1, "arguments": ""}}
    block = {"type": "tool_use", "input": {}, **call}
    item = {"type": "function_call", "call_id": "a", "arguments": "", **call}
    event = {"author": "a", "content": {"parts": [{"functionCall": call}]}}
    requests: dict[str, Request] = {
        "openai": {"messages": [{"role": "assistant", "tool_calls": [chat]}]},
        "openai-responses": {"input": [item]},
        "anthropic": {"messages": [{"role": "assistant", "content": [block]}]},
        "gemini": {"contents": [{"role": "model", "parts": [{"functionCall": call}]}]},
        "adk": {"id": "a", "app_name": "a", "user_id": "a", "events": [event]},
    }
    try:
        CHECKS[provider](requests[provider])
    except ValidationError:
        return False
    return True


def main() -> int:
    if shallow := list(filter(takes_a_bad_call, CHECKS)):
        sys.exit(f"these checks accept a malformed request: {shallow}")
    convo, *sources = (Path(argument).resolve() for argument in sys.argv[1:])
    checked = failed = 0
    for source in sources:
        for branch, provider, request in exports(convo, source):
            checked += 1
            try:
                CHECKS[provider](request)
            except ValidationError as error:
                failed += 1
                print(f"{source}, {branch}, as {provider}: {error!s:.1500}\n")
    print(f"{checked} exports checked, {failed} refused")
    return 1 if failed or not checked else 0


if __name__ == "__main__":
    sys.exit(main())
