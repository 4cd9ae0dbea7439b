"""Patches to commits, and commits back to patches."""

import re
import tempfile
from pathlib import Path

from skcl.errors import UserError
from skcl.files import write_atomically
from skcl.patchset.git import GitError, blob_ids, git
from skcl.patchset.series import HEADER_END, Series, parse_patch, read_pin

# The user's git configuration has no say in the form of a patch.
_DIFF = (
    "diff", "--unified=0", "--inter-hunk-context=0", "--full-index", "--minimal", "--no-color", "--no-ext-diff",
    "--no-textconv", "--no-renames", "--src-prefix=a/", "--dst-prefix=b/",
)  # fmt: skip


def commit_series(repository: Path, series: Series) -> str:
    """Make one commit a patch on top of the pin, and give the last. No branch or file changes.

    A zero-context patch applies to anything, so the blob ids are what is verified. Author and date are fixed,
    so the same patches always give the same commits.
    """
    tip = series.pin.commit
    found = blob_ids(repository, tip)
    for path, blob in series.pin.blobs.items():
        if found.get(path) != blob:
            raise UserError(
                f"{path} has drifted: patches/PIN expects blob {blob}, but commit {tip[:12]} has "
                f"{found.get(path, 'no such file')}. See docs/patches.md on refreshing the patches."
            )
    date = git(repository, "show", "--no-patch", "--no-show-signature", "--format=%cI", tip)
    identity = {"NAME": "SKCL patch set", "EMAIL": "patches@skcl.invalid", "DATE": date}
    env = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in identity.items()}
    with tempfile.TemporaryDirectory() as scratch:
        env["GIT_INDEX_FILE"] = str(Path(scratch) / "index")
        git(repository, "read-tree", tip, env=env)
        for patch in series.patches:
            try:
                git(repository, "apply", "--cached", "--unidiff-zero", "--whitespace=nowarn", stdin=patch.diff, env=env)
            except GitError as error:
                raise UserError(f"{patch.name} does not apply: {error.reason}") from error
            # The files outside the sparse checkout were never fetched.
            tree = git(repository, "write-tree", "--missing-ok", env=env)
            found = blob_ids(repository, tree)
            for change in patch.changes:
                if found[change.path] != change.after:
                    raise UserError(
                        f"{change.path} has drifted: {patch.name} promises blob {change.after} and gives "
                        f"{found[change.path]}. Was the patch edited by hand? See docs/patches.md on changing one."
                    )
            tip = git(repository, "commit-tree", "--no-gpg-sign", "-p", tip, tree, stdin=patch.message, env=env)
    return tip


def export_commits(repository: Path, folder: Path) -> int:
    """Replace the patches in `folder` by the commits on top of the pin. Nothing is written unless all are valid."""
    pin = read_pin(folder)
    texts = {}
    for number, commit in enumerate(git(repository, "rev-list", "--reverse", f"{pin.commit}..HEAD").split(), start=1):
        message = git(repository, "show", "--no-patch", "--no-show-signature", "--format=%B", commit).strip()
        if not re.search(r"^Origin: ", message, re.MULTILINE):
            message += "\n\nOrigin: vendor"
        slug = re.sub(r"[^a-z0-9]+", "-", message.splitlines()[0].lower()).strip("-")[:60].rstrip("-")
        diff = git(repository, *_DIFF, f"{commit}^", commit)
        without_headings = re.sub(r"^(@@ [^@]* @@).*$", r"\1", diff, flags=re.MULTILINE)
        texts[f"{number:04}-{slug}.patch"] = f"Subject: {message}{HEADER_END}{without_headings}\n"
    Series(pin, tuple(parse_patch(name, text) for name, text in texts.items())).final_blobs()

    for name, text in texts.items():
        write_atomically(folder / name, text.encode())
    listed = (folder / "series").read_text(encoding="utf-8").split()
    write_atomically(folder / "series", "".join(f"{name}\n" for name in texts).encode())
    for path in folder.glob("*.patch"):
        if path.name in listed and path.name not in texts:
            path.unlink()
    return len(texts)
