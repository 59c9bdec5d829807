"""Runs every example in the manual, and the notebooks."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# These run until stopped, or connect to the servers in the example.
NOT_RUN = ("memtwin serve", "memtwin capture")


@pytest.fixture
def folder(tmp_path):
    for name in ("examples", "tests"):
        (tmp_path / name).symlink_to(ROOT / name)
    return tmp_path


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_resolve(page, folder, monkeypatch):
    monkeypatch.chdir(folder)
    text, names = page.read_text(encoding="utf-8"), {}
    for language, code in re.findall(r"^```(\w*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        if language == "python":
            exec(compile(code, str(page), "exec"), names)
        for line in code.replace("\\\n", "").splitlines() if language == "sh" else []:
            if line.startswith("memtwin ") and not line.startswith(NOT_RUN):
                script = f'memtwin() {{ "{sys.executable}" -m memtwin "$@"; }}; {line}'
                ran = subprocess.run(
                    ["bash", "-o", "pipefail", "-c", script],
                    capture_output=True,
                    text=True,
                    input="",
                )
                assert ran.returncode in (0, 1) and "Traceback" not in ran.stderr, (
                    line,
                    ran.stderr,
                )
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.ipynb")), ids=lambda path: path.name)
def test_notebook_runs_and_draws(path, folder):
    import nbclient
    import nbformat

    notebook = nbformat.read(path, as_version=4)
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": folder}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("<svg" in output.get("data", {}).get("text/html", "") for output in outputs)


@pytest.mark.parametrize(
    "scenario", sorted(ROOT.glob("examples/*.toml")), ids=lambda path: path.name
)
def test_scenario_runs(scenario):
    command = [sys.executable, "-m", "memtwin", "migrate", scenario]
    assert "Database reads peak" in subprocess.check_output(command, text=True)


def test_demo_answers_the_three_questions(folder):
    command = [sys.executable, "examples/demo.py", "--html", "demo.html"]
    printed = subprocess.check_output(command, cwd=folder, text=True)
    assert re.findall(r"^(\d)\. .*\?$", printed, re.MULTILINE) == ["1", "2", "3"]
    assert (folder / "demo.html").read_text(encoding="utf-8").count("<article") == 5
