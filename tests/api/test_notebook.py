"""The example notebook runs in a real kernel."""

import nbformat
import pytest
from nbclient import NotebookClient

from tests.support import ROOT


@pytest.mark.long
def test_the_notebook_gives_verdicts_as_tables_and_an_edited_class_joins_no_run(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    notebook = nbformat.read(ROOT / "examples/verdict.ipynb", as_version=4)
    method = next(cell.source for cell in notebook.cells if "class SquareRoot" in cell.source)
    edited = nbformat.v4.new_code_cell(method.replace("rsqrt", "reciprocal"), metadata={"tags": ["raises-exception"]})
    notebook.cells += [nbformat.v4.new_code_cell(method), edited]
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()

    outputs = [cell.outputs[-1] for cell in notebook.cells if cell.cell_type == "code"]
    _, runs, verdict, rescored, evaluation, again, refusal = outputs
    for shown in (verdict, rescored, evaluation):
        assert "<table" in shown.data["text/html"] and "95% interval" in shown.data["text/plain"]
    assert again.data == runs.data
    assert refusal.ename == "UserError"
