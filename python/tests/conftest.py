import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest

BINARY = os.environ.get("CONVO_BIN", Path(__file__).parents[2] / "target/debug/convo")


class CommandLine:
    def __init__(self, folder):
        self.folder = folder

    def __call__(self, line):
        command = [BINARY, "-C", self.folder, *shlex.split(line)]
        done = subprocess.run(
            command,
            capture_output=True,
            text=True,
            env={"HOME": str(self.folder.parent)},
            timeout=60,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def said(self, branch):
        """The content of each message that the model would see."""
        return [it["content"] for it in json.loads(self(f"export {branch} --format openai"))]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "chats"


@pytest.fixture
def cli(path):
    path.mkdir()
    return CommandLine(path)


@pytest.fixture
def anyio_backend():
    return "asyncio"
