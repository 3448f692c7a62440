"""Holds the API to its OpenAPI document, with requests that schemathesis makes up."""

import subprocess
import sys
from pathlib import Path


def test_the_api_keeps_to_its_document(project):
    (project.folder / "report.txt").write_text("a report\n")
    project.convo("commit", "--user", "Write it", "--attach", "report.txt=report.txt")
    project.chat("Shorter", "Done", "Thanks")
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        f"{project.url}/api/openapi.json",
        f"--header=Authorization: Bearer {project.token}",
        "--checks=all",
        # A request that fits the schema may still name no turn, or hold no message.
        "--exclude-checks=positive_data_acceptance",
        "--max-examples=20",
        "--seed=1",
        "--generation-database=none",
        "--suppress-health-check=all",
    ]
    subprocess.run(command, cwd=project.folder, check=True, timeout=150)
    project.convo("fsck")
