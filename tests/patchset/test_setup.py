"""`setup_upstream.sh`, on a throwaway repository and with a stand-in for pip."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT

GIT_ENV = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    **{f"GIT_{role}_{key}": "test" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")},
}
# Without site-packages, so that these tests also show that patching needs no torch.
PYTHON = f"""#!/bin/sh
if [ "$1 $2" = "-m pip" ]; then
  [ "$3" = install ] && echo "$@" >> "$VIRTUAL_ENV/pip.log" && [ -e "$VIRTUAL_ENV/offline" ] && exit 1
  exit 0
fi
exec "{sys.executable}" -S "$@"
"""


def git(folder, *arguments):
    command = ["git", "-C", folder, *arguments]
    return subprocess.run(command, env=os.environ | GIT_ENV, check=True, capture_output=True, text=True).stdout.strip()


class Project:
    def __init__(self, root):
        self.root, self.origin, self.environment = root / "mon projét", root / "the origin", root / "env"
        self.upstream, self.patches = self.root / "upstream", self.root / "patches"
        for folder in (self.origin, self.patches, self.environment / "bin"):
            folder.mkdir(parents=True)
        (self.environment / "bin/python").write_text(PYTHON)
        (self.environment / "bin/python").chmod(0o755)
        (self.root / "overlay").symlink_to(ROOT / "overlay")
        shutil.copytree(ROOT / "scripts", self.root / "scripts")
        for name in ("setup_upstream.sh", "requirements.txt", "pyproject.toml"):
            shutil.copy(ROOT / name, self.root)

        (self.origin / "train.py").write_text("def train():\n    one()\n    two()\n")
        (self.origin / "large_list.txt").write_text("not needed\n")
        git(self.origin, "init")
        git(self.origin, "config", "uploadpack.allowFilter", "true")
        git(self.origin, "add", ".")
        git(self.origin, "commit", "-m", "The pin")
        self.pin, self.blob = git(self.origin, "rev-parse", "HEAD", "HEAD:train.py").split()
        (self.origin / "train.py").write_text("upstream has moved on\n")
        git(self.origin, "commit", "-am", "Later")
        (self.patches / "PIN").write_text(
            f'url = "{self.origin.as_uri()}"\ncommit = "{self.pin}"\n[blobs]\n"train.py" = "{self.blob}"\n'
        )
        (self.patches / "series").write_text("")

    def setup(self, *arguments, **env):
        inherited = {key: value for key, value in os.environ.items() if key != "UPSTREAM_URL"}
        return subprocess.run(
            [shutil.which("bash"), self.root / "setup_upstream.sh", *arguments],
            env=inherited | {"GIT_CONFIG_GLOBAL": os.devnull, "VIRTUAL_ENV": str(self.environment)} | env,
            capture_output=True,
            text=True,
        )

    def succeeds(self, *arguments, **env):
        done = self.setup(*arguments, **env)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def refusal(self, *arguments, **env):
        done = self.setup(*arguments, **env)
        assert done.returncode == 2 and "Traceback" not in done.stderr, done.stderr
        return done.stderr

    def commit(self, subject, old, new):
        replace_in(self.upstream / "train.py", old, new)
        git(self.upstream, "commit", "-am", f"{subject}\n\nBecause the test says so.")

    def snapshot(self):
        files = (path for path in self.upstream.rglob("*") if path.is_file() and "objects" not in path.parts)
        return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in files}


def replace_in(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


PATCHED = "def train():\n    first()\n    one()\n    two()\n    last()\n"


@pytest.fixture
def project(tmp_path):
    """Two patches, made by committing and exporting, and nothing set up yet."""
    project = Project(tmp_path)
    project.succeeds()
    project.commit("Add last", "    two()\n", "    two()\n    last()\n")
    project.commit("Add first", "    one()\n", "    first()\n    one()\n")
    project.succeeds("--export")
    shutil.rmtree(project.upstream)
    for name in ("pip.log", ".skcl-installed"):
        (project.environment / name).unlink()
    return project


def test_setup_makes_one_commit_a_patch_in_a_sparse_checkout(project):
    project.succeeds()
    assert (project.upstream / "train.py").read_text() == PATCHED
    assert git(project.upstream, "log", "--format=%s").splitlines() == ["Add first", "Add last", "The pin"]
    assert not (project.upstream / "large_list.txt").exists()
    unfetched = git(project.upstream, "rev-list", "--objects", "--missing=print", "HEAD")
    assert "?" + git(project.origin, "rev-parse", "HEAD:large_list.txt") in unfetched
    assert "def train" not in (project.patches / "0001-add-last.patch").read_text()


def test_a_second_run_changes_nothing_and_needs_no_network(project):
    project.succeeds()
    before = project.snapshot()
    shutil.rmtree(project.origin)
    assert "up to date" in project.succeeds()
    assert project.snapshot() == before
    assert len((project.environment / "pip.log").read_text().splitlines()) == 1


def test_export_gives_back_the_same_patches(project):
    before = {path.name: path.read_text() for path in project.patches.iterdir()}
    project.succeeds()
    project.succeeds("--export")
    assert {path.name: path.read_text() for path in project.patches.iterdir()} == before
    project.commit("Remove two", "    two()\n", "")
    assert "may only insert" in project.refusal("--export")
    assert {path.name: path.read_text() for path in project.patches.iterdir()} == before


def test_check_leaves_nothing_behind(project):
    before = sorted(project.root.iterdir())
    assert "2 patches" in project.succeeds("--check", UPSTREAM_URL=str(project.origin))
    assert sorted(project.root.iterdir()) == before
    assert not (project.environment / "pip.log").exists()


def test_changed_patches_update_the_checkout_and_keep_untracked_files(project):
    project.succeeds()
    (project.upstream / "notes.txt").write_text("mine")
    replace_in(project.patches / "series", "0002-add-first.patch\n", "")
    (project.patches / "0002-add-first.patch").unlink()
    project.succeeds()
    assert (project.upstream / "train.py").read_text() == PATCHED.replace("    first()\n", "")
    assert (project.upstream / "notes.txt").read_text() == "mine"


def test_an_interrupted_clone_or_swap_recovers(project):
    (project.root / "upstream.partial/.git").mkdir(parents=True)
    project.succeeds()
    (project.upstream / "notes.txt").write_text("mine")
    project.upstream.rename(project.root / "upstream.old")
    project.succeeds()
    assert (project.upstream / "train.py").read_text() == PATCHED
    assert (project.upstream / "notes.txt").exists()
    assert [path.name for path in project.root.glob("upstream*") if path.is_dir()] == ["upstream"]


def test_a_failed_install_is_repeated(project):
    (project.environment / "offline").touch()
    assert "pip could not install" in project.refusal()
    (project.environment / "offline").unlink()
    project.succeeds()
    assert (project.environment / "pip.log").read_text().count("--editable .") == 2


def test_own_edits_and_commits_are_never_overwritten(project):
    project.succeeds()
    replace_in(project.upstream / "train.py", "one()", "mine()")
    before = project.snapshot()
    assert "edits of your own: train.py" in project.refusal()
    assert project.snapshot() == before
    git(project.upstream, "commit", "-am", "Mine")
    assert "commits of your own" in project.refusal()
    assert "mine()" in (project.upstream / "train.py").read_text()


def test_a_foreign_folder_is_left_alone(project):
    project.upstream.mkdir()
    (project.upstream / "thesis.tex").write_text("mine")
    assert "not made by this script" in project.refusal()
    assert (project.upstream / "thesis.tex").read_text() == "mine"


@pytest.mark.parametrize("arguments", [(), ("--check",)])
def test_each_failure_names_its_cause(project, tmp_path, arguments):
    (tools := tmp_path / "tools").mkdir()
    (tools / "dirname").symlink_to(shutil.which("dirname"))
    assert "git is not installed" in project.refusal(*arguments, PATH=str(tools))
    assert "Cannot reach" in project.refusal(*arguments, UPSTREAM_URL=str(tmp_path / "nowhere"))
    git(tmp_path, "init", "other")
    git(tmp_path / "other", "commit", "--allow-empty", "-m", "Unrelated")
    assert "does not have the pinned commit" in project.refusal(*arguments, UPSTREAM_URL=str(tmp_path / "other"))

    replace_in(project.patches / "0002-add-first.patch", "first()", "tampered()")
    assert "train.py has drifted: 0002-add-first.patch promises" in project.refusal(*arguments)
    replace_in(project.patches / "PIN", project.pin, git(project.origin, "rev-parse", "HEAD"))
    assert f"train.py has drifted: patches/PIN expects blob {project.blob}" in project.refusal(*arguments)
    assert not project.upstream.exists()
