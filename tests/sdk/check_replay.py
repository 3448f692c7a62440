"""Checks `convo replay` with the providers' own clients, and an eval set with ADK's loader.

Usage: check_replay.py CONVO

Records a coding session, then has agent.py arrive at its files through each client.
"""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

from google.adk.evaluation.eval_case import get_all_tool_calls_with_responses
from google.adk.evaluation.local_eval_sets_manager import load_eval_set_from_file

import agent

TASKS = ["Rename the greeting.", "Now shout the notes."]
COMMANDS = [
    ["sed -i.old s/hello/héllo/ greet.txt && rm greet.txt.old", "cat greet.txt"],
    ["tr a-z A-Z < notes.txt | tee loud.txt"],
]
ANSWERS = [
    'It now says "héllo", and this answer is long enough to be streamed in pieces.',
    "Done.",
]


class Project:
    def __init__(self, binary: Path, folder: Path) -> None:
        self.binary, self.folder = binary, folder / "project"
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(folder)}
        self.folder.mkdir()

    def run(self, *arguments: str, given: str = "", code: int = 0) -> tuple[str, str]:
        ran = subprocess.run(
            [self.binary, *arguments],
            cwd=self.folder,
            env=self.environment,
            input=given,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
        assert ran.returncode == code, f"{arguments}\n{ran.stdout}\n{ran.stderr}"
        return ran.stdout, ran.stderr

    def shell(self, command: str) -> str:
        return subprocess.check_output(
            ["sh", "-c", command], cwd=self.folder, text=True
        )

    def replay(self, *arguments: str, code: int, first: str = "") -> tuple[dict, str]:
        """Runs the agent after the shell command `first`. Returns the report and all else."""
        script = ["sh", "-c", f'{first}\nexec "$@"', "sh"]
        command = [*script, sys.executable, agent.__file__, *arguments]
        report, output = self.run("replay", "--json", "--", *command, code=code)
        return json.loads(report), output


def record(project: Project) -> None:
    """The second task needs a file that the user writes by hand after the first."""
    (project.folder / "tasks.txt").write_text("\n".join(TASKS))
    project.shell("echo hello > greet.txt")
    project.run("init")
    project.run("add", "--system", agent.SYSTEM)
    for number, (task, commands, answer) in enumerate(zip(TASKS, COMMANDS, ANSWERS)):
        project.run("commit", "--user", task)
        calls = {f"toolu_{number}_{at}": one for at, one in enumerate(commands)}
        content = [
            {
                "type": "thinking",
                "thinking": "A shell will do.",
                "signature": "c2lnbmVk",
            },
            {"type": "text", "text": "On it."},
        ] + [
            {"type": "tool_use", "id": key, "name": "shell", "input": {"command": one}}
            for key, one in calls.items()
        ]
        reply = json.dumps({"role": "assistant", "content": content})
        project.run("commit", "-F", "-", given=reply)
        for key, command in calls.items():
            project.run("commit", "--tool-result", f"{key}={project.shell(command)}")
        project.run("commit", "--assistant", answer)
        project.shell("echo written by hand >> notes.txt")


def check_arrival(project: Project, client: str, mode: str) -> None:
    report, output = project.replay(client, mode, code=0)
    assert report["same"] and report["files"] == [], report
    assert "\n".join(ANSWERS) in output, output
    print(f"{client}, {mode}: arrived at the recorded messages and files")


def check_departure(project: Project, client: str) -> None:
    """The client raises its own error, which holds the diff, and does not try again."""
    report, output = project.replay(client, code=3, first="echo Other. > tasks.txt")
    assert len(report["departures"]) == 1, report
    raised = output[output.index("Traceback") :]
    assert "Error" in raised and "+  Other." in raised, output
    print(f"{client}: was refused with the diff")


def check_eval_set(project: Project) -> None:
    path = project.folder.parent / "edits.evalset.json"
    project.run("dataset", "adk-eval", "-o", str(path))
    (case,) = load_eval_set_from_file(str(path), "unused").eval_cases
    expected = zip(case.conversation, TASKS, COMMANDS, ANSWERS, strict=True)
    for invocation, task, commands, answer in expected:
        steps = get_all_tool_calls_with_responses(invocation.intermediate_data)
        assert [call.args["command"] for call, result in steps if result] == commands
        assert invocation.user_content.parts[0].text == task
        assert invocation.final_response.parts[0].text == answer
    print("ADK loaded the eval set")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(2) as pool:
        project = Project(Path(sys.argv[1]).resolve(), Path(folder))
        record(project)
        check_eval_set(project)
        runs = product(agent.CLIENTS, ["whole", "stream"])
        checks = [pool.submit(check_arrival, project, *run) for run in runs]
        checks += [pool.submit(check_departure, project, one) for one in agent.CLIENTS]
        for check in checks:
            check.result()


if __name__ == "__main__":
    main()
