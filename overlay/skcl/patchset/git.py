"""Running git in one repository."""

import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from skcl.errors import UserError

# Set inside git hooks, where they would point every command at the wrong repository.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")


class GitError(UserError):
    """`reason` is what git said."""

    def __init__(self, command: str, folder: Path, reason: str) -> None:
        super().__init__(f"`git {command}` failed in {folder}: {reason}")
        self.reason = reason


def git(folder: Path, *arguments: str, stdin: str = "", env: Mapping[str, str] | None = None) -> str:
    """The command's output, without its final newline."""
    if shutil.which("git") is None:
        raise UserError("git is not installed, or not on PATH. It is needed to get and patch ConCutMix.")
    inherited = {key: value for key, value in os.environ.items() if key not in _REPOSITORY_VARIABLES}
    done = subprocess.run(
        ["git", "-C", str(folder), *arguments],
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        env=inherited | dict(env or {}),
    )
    if done.returncode:
        raise GitError(arguments[0], folder, " ".join(done.stderr.split()))
    return done.stdout.removesuffix("\n")


def resolve(folder: Path, name: str) -> str | None:
    """The commit that `name` stands for, if there is one."""
    try:
        return git(folder, "rev-parse", "--verify", "--quiet", f"{name}^{{commit}}")
    except GitError:
        return None


def blob_ids(folder: Path, tree: str) -> dict[str, str]:
    entries = (entry.partition("\t") for entry in git(folder, "ls-tree", "-r", "-z", tree).split("\0") if entry)
    return {path: details.split()[2] for details, _, path in entries}
