"""The wheel, outside the checkout."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from skcl.runs.folder import find_runs
from tests.support import ROOT
from tests.support.images import write_classes

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Run `skcl` from a wheel's files alone. The requirements come from this environment."""
    root = tmp_path_factory.mktemp("wheel")
    shutil.copytree(
        ROOT / "overlay", root / "source/overlay", ignore=shutil.ignore_patterns("*.egg-info", "__pycache__")
    )
    for name in ("pyproject.toml", "requirements.txt", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, root / "source")
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", root, root / "source"], check=True)
    subprocess.run([*pip, "install", "--no-deps", "--target", root / "site", next(root.glob("skcl-*.whl"))], check=True)
    env = os.environ | {"PYTHONPATH": str(root / "site")}

    def run(*arguments):
        done = subprocess.run([sys.executable, *arguments], cwd=root, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert run("-c", "import skcl; print(skcl.__file__)").startswith(str(root / "site"))
    return root, lambda *arguments: run(root / "site/bin/skcl", *arguments)


def test_the_wheel_holds_every_file_of_the_package(installed):
    def files(package):
        return {path.relative_to(package) for path in package.rglob("*.*") if "__pycache__" not in path.parts}

    assert files(installed[0] / "site/skcl") == files(ROOT / "overlay/skcl")


def test_the_demo_learns_and_ends_with_the_comparison(installed):
    root, skcl = installed
    ending = skcl("demo", "--seeds", "0", "--out", "demo").partition("A: skcl@20")[2]
    assert "A - B" in ending and "cannot tell the methods apart" in ending
    balanced = [run.metrics()[-1]["balanced"] for run in find_runs(root / "demo")]
    assert len(balanced) == 2 and min(balanced) > 80


def test_the_papers_report_and_the_variants(installed):
    root, skcl = installed
    skcl("report", "--paper", "--out", "paper")
    assert "53.69" in (root / "paper/report.html").read_text(encoding="utf-8")
    assert "graph_weight=0.5" in skcl("variants")


def test_the_readmes_way_from_photographs_to_a_model(installed, tiny_backbone):
    root, skcl = installed
    write_classes(root / "photos", {"ant": 12, "bee": 8, "cat": 5})
    write_classes(root / "new_photos", {"ant": 1})
    block = re.search(r"```\n(skcl fit .*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    fit, predict = (command.split()[1:] for command in block.splitlines())
    skcl(*fit, "--backbone", tiny_backbone)
    assert skcl(*predict).splitlines()[1].startswith("new_photos/ant/0000.png,ant,")
    assert "cat" in (root / "model-report/report.html").read_text(encoding="utf-8")


def test_the_example_idea_runs(installed):
    root, skcl = installed
    idea = f"{ROOT / 'examples/prototype_spread.py'}:spread"
    options = ["--recipe", "demo", "--data", "digits-lt", "--epochs", "1", "--seeds", "0", "--out", "idea"]
    assert "spread@1" in skcl("train", "bcl", *options, "--extra-loss", idea, "--name", "spread")
    assert find_runs(root / "idea")[0].config().code.keys() == {"extra_loss_source"}
