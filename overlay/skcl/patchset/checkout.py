"""`upstream/`: the patched checkout.

It is built or updated beside its place and then renamed, so an interrupted set-up never leaves half of one.
"""

import hashlib
import shutil
import tempfile
from pathlib import Path

from skcl.errors import UserError, listing
from skcl.patchset.commits import commit_series, export_commits
from skcl.patchset.git import GitError, blob_ids, git, resolve
from skcl.patchset.series import Series, read_series

BRANCH = "skcl"
# The last commit whose content `patches/` held. Anything beyond it is the user's own work.
APPLIED = "refs/skcl/applied"


def set_up(project: Path, url: str | None) -> str:
    """Make or update the checkout, and say what was done. `url` overrides the pin's address."""
    series = read_series(project / "patches")
    checkout, partial, old = (project / name for name in ("upstream", "upstream.partial", "upstream.old"))
    if old.exists() and not checkout.exists():
        old.rename(checkout)
    for leftover in (partial, old):
        shutil.rmtree(leftover, ignore_errors=True)

    try:
        if checkout.exists() and any(checkout.iterdir()):
            _refuse_own_work(checkout)
            if resolve(checkout, series.pin.commit) and commit_series(checkout, series) == resolve(checkout, "HEAD"):
                return f"upstream/ is up to date: {_describe(series)}."
            shutil.copytree(checkout, partial, symlinks=True)
            if not resolve(partial, series.pin.commit):
                _reach(partial, url or series.pin.url, series, "fetch", "--quiet", "--")
        else:
            _clone(url or series.pin.url, partial, series)
        _check_out(partial, series)
        if checkout.exists():
            checkout.rename(old)
        partial.rename(checkout)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    shutil.rmtree(old, ignore_errors=True)
    return f"upstream/ is ready: {_describe(series)}. Read them with `git -C upstream log -p`."


def check(project: Path, url: str | None) -> str:
    """Verify that the patches apply, by blob id. Without `url`, an existing checkout saves the download."""
    series = read_series(project / "patches")
    checkout = project / "upstream"
    if url is None and _is_ours(checkout) and resolve(checkout, series.pin.commit):
        commit_series(checkout, series)
        return f"The patches apply, by blob id: {_describe(series)}, as cloned in upstream/."
    with tempfile.TemporaryDirectory() as scratch:
        clone = Path(scratch) / "upstream"
        _clone(url or series.pin.url, clone, series)
        commit_series(clone, series)
    return f"The patches apply, by blob id: {_describe(series)}."


def export(project: Path) -> str:
    """Turn the checkout's commits back into `patches/`."""
    checkout = _existing(project)
    if edited := _edited_files(checkout):
        raise UserError(f"upstream/ has edits that are in no commit: {listing(edited)}. Commit them first.")
    count = export_commits(checkout, project / "patches")
    git(checkout, "update-ref", APPLIED, "HEAD")
    return f"Wrote {count} patches and their series to patches/."


def own_edits(project: Path) -> str | None:
    """A fingerprint of the user's edits in the checkout, if any. Refuses one that is missing or out of date."""
    checkout = _existing(project)
    if not read_series(project / "patches").final_blobs().items() <= blob_ids(checkout, APPLIED).items():
        raise UserError("upstream/ was set up from other patches than those in patches/. Run `bash setup_upstream.sh`.")
    difference = git(checkout, "diff-index", "--patch", "--full-index", APPLIED)
    return hashlib.sha256(difference.encode()).hexdigest()[:16] if difference else None


def _describe(series: Series) -> str:
    return f"{len(series.patches)} patches on commit {series.pin.commit[:12]}"


def _is_ours(checkout: Path) -> bool:
    return (checkout / ".git").exists() and resolve(checkout, APPLIED) is not None


def _existing(project: Path) -> Path:
    if not _is_ours(project / "upstream"):
        raise UserError(f"There is no patched ConCutMix in {project / 'upstream'}. Run `bash setup_upstream.sh` first.")
    return project / "upstream"


def _edited_files(checkout: Path) -> list[str]:
    status = git(checkout, "--no-optional-locks", "status", "--porcelain", "--untracked-files=no", "--no-renames")
    return [line[3:] for line in status.splitlines()]


def _refuse_own_work(checkout: Path) -> None:
    if not _is_ours(checkout):
        raise UserError(
            f"{checkout} exists and was not made by this script. It is untouched; move it away and run again."
        )
    if edited := _edited_files(checkout):
        raise UserError(
            f"These files in upstream/ have drifted from the patches, by edits of your own: {listing(edited)}. They "
            "are untouched, and run_official.sh will use them. Set them aside with `git -C upstream stash`, or "
            "commit them and run `bash setup_upstream.sh --export`."
        )
    if resolve(checkout, "HEAD") != resolve(checkout, APPLIED) or resolve(checkout, BRANCH) != resolve(
        checkout, APPLIED
    ):
        raise UserError(
            f"upstream/ has commits of your own, or is not on the branch {BRANCH}. It is untouched. Turn the commits "
            "into patches with `bash setup_upstream.sh --export`, or move upstream/ away to start afresh."
        )


def _clone(url: str, target: Path, series: Series) -> None:
    # Without blobs, so that only those of the sparse checkout are downloaded. A local clone has no use for that.
    options = [] if Path(url).exists() else ["--filter=blob:none"]
    clone = ["clone", "--quiet", "--no-checkout", "--config=core.autocrlf=false", *options, "--"]
    _reach(target, url, series, *clone)


def _reach(repository: Path, url: str, series: Series, *command: str) -> None:
    """Clone or fetch from `url`, and make sure that it had the pinned commit."""
    address = str(Path(url).absolute()) if Path(url).exists() else url
    repository.mkdir(exist_ok=True)
    try:
        git(repository, *command, address, "." if command[0] == "clone" else "+refs/heads/*:refs/remotes/origin/*")
    except GitError as error:
        raise UserError(
            f"Cannot reach {url} ({error.reason}). Check the connection, or set UPSTREAM_URL to a mirror, a fork or "
            "a local clone of ConCutMix."
        ) from error
    if not resolve(repository, series.pin.commit):
        raise UserError(
            f"{url} does not have the pinned commit {series.pin.commit}. Set UPSTREAM_URL to a copy that does."
        )


def _check_out(repository: Path, series: Series) -> None:
    tip = commit_series(repository, series)
    info = repository / ".git" / "info"
    info.mkdir(exist_ok=True)
    (info / "sparse-checkout").write_text("".join(f"/{path}\n" for path in series.final_blobs()), encoding="utf-8")
    git(repository, "config", "core.sparseCheckout", "true")
    git(repository, "config", "core.sparseCheckoutCone", "false")
    git(repository, "checkout", "--quiet", "-B", BRANCH, tip)
    git(repository, "update-ref", APPLIED, tip)
