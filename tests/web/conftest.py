"""Runs `convo serve` on a store of each test's own. CONVO_BIN names the binary."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

BINARY = Path(os.environ.get("CONVO_BIN", "target/debug/convo")).resolve()

expect.set_options(timeout=20_000)


class Project:
    def __init__(self, root):
        self.folder = root / "project"
        self.folder.mkdir()
        self.options = {"cwd": self.folder, "env": {"HOME": str(root)}, "text": True}
        self.convo("init")
        command = [BINARY, "serve", "--json", "--listen", "0"]
        self.server = subprocess.Popen(command, stdout=subprocess.PIPE, **self.options)
        printed = json.loads(self.server.stdout.readline())
        self.url, self.token, self.link = (
            printed[key] for key in ("url", "token", "link")
        )

    def convo(self, *arguments, stdin=None):
        return subprocess.check_output(
            [BINARY, *arguments], input=stdin, **self.options
        )

    def commit(self, messages, *arguments):
        self.convo("commit", "-F", "-", *arguments, stdin=json.dumps(messages))

    def chat(self, *texts, on="main"):
        for number, text in enumerate(texts):
            self.convo(
                "commit", "--on", on, "--assistant" if number % 2 else "--user", text
            )

    def previews(self, branch="main"):
        lines = self.convo("log", "--json", branch).splitlines()
        return [json.loads(line)["preview"] for line in reversed(lines)]


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    yield project
    project.server.terminate()
    assert project.server.wait(timeout=20) == 0


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(project, browser):
    """A page that may not throw, break its own policy, or ask anyone but its server for anything."""
    page, problems = browser.new_page(viewport={"width": 1300, "height": 800}), []

    def refuse(route):
        problems.append(route.request.url)
        route.abort()

    page.route(lambda url: not url.startswith(project.url + "/"), refuse)
    page.on("pageerror", lambda error: problems.append(error))
    page.on(
        "console",
        lambda line: "Content Security Policy" in line.text and problems.append(line),
    )
    yield page
    page.close()
    assert problems == []
