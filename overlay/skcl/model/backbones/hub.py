"""The files that say which library a model belongs to, in its folder or on the Hugging Face Hub."""

import json
from pathlib import Path
from typing import Any

PREFIXES = ("hf-hub:", "hf_hub:")


def repository(source: str) -> str:
    """`OWNER/NAME`, with its `@REVISION` if it has one."""
    return source.partition(":")[2] if source.startswith(PREFIXES) else source


def stored_json(source: str, name: str) -> dict[str, Any]:
    """The content of one of the model's files. Empty if it has no such file, or `source` is no folder or repository."""
    if Path(source).is_dir():
        file = Path(source, name)
        return json.loads(file.read_bytes()) if file.exists() else {}
    if "/" not in source:
        return {}
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    repo, _, revision = repository(source).partition("@")
    try:
        return json.loads(Path(hf_hub_download(repo, name, revision=revision or None)).read_bytes())
    except EntryNotFoundError:
        return {}


def is_gated(error: BaseException | None) -> bool:
    """Each library wraps the Hub's refusal in an error of its own."""
    from huggingface_hub.errors import GatedRepoError

    while error is not None and not isinstance(error, GatedRepoError):
        error = error.__cause__ or error.__context__
    return error is not None
