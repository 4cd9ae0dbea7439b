"""Writing a command's files into a folder that may also hold the user's own."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from skcl.errors import UserError, listing
from skcl.files import write_atomically

MANIFEST_FORMAT = 1


def write_outputs(out: Path, command: str, files: Mapping[str, bytes], inputs: Iterable[Path] = ()) -> None:
    """Replace what `command` wrote here last time, and touch nothing else.

    A manifest lists its files, so that none from earlier runs stays beside the new ones.
    """
    manifest, earlier = _manifest(out, command), check_outputs(out, command, files)
    replaced = {(out / name).resolve() for name in earlier}
    if needed := [path for path in inputs if path.resolve() in replaced]:
        raise UserError(f"{needed[0]} is an input, and would be replaced. Choose another --out.")
    try:
        for folder in {out} | {(out / name).parent for name in files}:
            folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"Cannot create {error.filename}: {error.strerror}. Choose another --out.") from error
    # Claimed first, so that a command that was stopped half way can be run again.
    _write_manifest(manifest, earlier | files.keys())
    for name, content in files.items():
        write_atomically(out / name, content)
    for name in earlier - files.keys():
        (out / name).unlink(missing_ok=True)
    _write_manifest(manifest, files)


def check_outputs(out: Path, command: str, names: Iterable[str], option: str = "--out") -> set[str]:
    """What `command` wrote here last time. It is refused if files of these `names` would replace the user's."""
    if out.exists() and not out.is_dir():
        raise UserError(f"{out} is a file, and {option} takes a folder. Choose another.")
    earlier = _read_manifest(_manifest(out, command))
    if foreign := [name for name in names if name not in earlier and (out / name).exists()]:
        raise UserError(
            f"{out} holds {listing(foreign)}, which `skcl {command}` did not write. Choose another {option}."
        )
    return earlier


def _manifest(out: Path, command: str) -> Path:
    return out / f".skcl-{command}.json"


def _read_manifest(path: Path) -> set[str]:
    if not path.exists():
        return set()
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] > MANIFEST_FORMAT:
            raise UserError(f"{path.parent} was written by a newer skcl. Upgrade skcl, or choose another --out.")
        root = path.parent.resolve()
        return {name for name in stored["files"] if (root / name).resolve().is_relative_to(root)}
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(
            f"{path} is damaged, so skcl cannot tell its files from yours. Choose another --out."
        ) from error


def _write_manifest(path: Path, names: Iterable[str]) -> None:
    write_atomically(path, json.dumps({"format": MANIFEST_FORMAT, "files": sorted(names)}, indent=1).encode())
