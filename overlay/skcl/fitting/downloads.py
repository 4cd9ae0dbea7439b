"""What a backbone's download will cost, found before it starts."""

from contextlib import suppress
from pathlib import Path

from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url, try_to_load_from_cache
from huggingface_hub.errors import HfHubHTTPError

from skcl.model.backbones.hub import repository

# In the order in which the libraries prefer them.
_WEIGHTS = ("open_clip_model.safetensors", "model.safetensors", "open_clip_pytorch_model.bin", "pytorch_model.bin")


def download_notice(source: str) -> str:
    """A sentence, or nothing if the weights are on this machine."""
    if Path(source).expanduser().exists() or constants.HF_HUB_OFFLINE:
        return ""
    # Loading the backbone meets the same fault, and has the message for it.
    with suppress(Exception):
        name, _, revision = _repository_of(source).partition("@")
        if any(isinstance(try_to_load_from_cache(name, file, revision=revision or None), str) for file in _WEIGHTS):
            return ""
        for file in _WEIGHTS:
            # A mirror answers with a plain 404, and not with the Hub's own error for a missing file.
            with suppress(HfHubHTTPError):
                if size := get_hf_file_metadata(hf_hub_url(name, file, revision=revision or None)).size:
                    return f"{source} is a download of {size / 1e6:,.0f} MB, which is kept for the next time."
    return f"{source} has to be downloaded, and its size is not known."


def _repository_of(source: str) -> str:
    """Where on the Hugging Face Hub the weights are. Empty if that is not known."""
    if "/" in source:
        return repository(source)
    if ":" in source:
        import open_clip

        return str(open_clip.get_pretrained_cfg(*source.split(":", 1)).get("hf_hub", "")).rstrip("/")
    import timm

    known = timm.is_model(source) and timm.get_pretrained_cfg(source)
    return (known and known.hf_hub_id) or ""
