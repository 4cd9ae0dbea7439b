"""Vision models of Hugging Face's transformers: `facebook/dinov2-small`, or a folder that holds one."""

import inspect
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoImageProcessor, AutoModel, AutoTokenizer
from transformers.utils import logging

from skcl.errors import UserError
from skcl.model.backbones import processors
from skcl.model.backbones.families import Found, FoundText

# The types of model whose text towers are used. SigLIP 2 at a fixed size is a `siglip`.
_WITH_TEXT = ("clip", "siglip")
# Other keys of a config change the weights' shapes too, or come and go with the library's version.
_BEHAVIOUR = ("model_type", "hidden_act", "num_attention_heads", "layer_norm_eps")


@contextmanager
def _quietly() -> Iterator[None]:
    verbosity, shows_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if shows_bars:
            logging.enable_progress_bar()


class Encoder(nn.Module):
    """The model's pooled output, or else its class token."""

    def __init__(self, model: Any, pooled: bool) -> None:
        super().__init__()
        self.model, self.pooled = model, pooled
        if not pooled:
            model.pooler = None
        any_size = "interpolate_pos_encoding"
        self.arguments = {any_size: True} if any_size in inspect.signature(model.forward).parameters else {}

    def forward(self, images: Tensor) -> Tensor:
        outputs = self.model(pixel_values=images, **self.arguments)
        return outputs.pooler_output.flatten(1) if self.pooled else outputs.last_hidden_state[:, 0]

    def renamed(self, stored: Mapping[str, Tensor]) -> dict[str, str]:
        """Today's name of each tensor that an earlier transformers stored, in their order. Empty if none changed."""
        if stored.keys() <= self.state_dict().keys():
            return {}
        names = list(stored)
        numbered = {name: torch.full(stored[name].shape, float(number)) for number, name in enumerate(names)}
        numbers = {int(value.flatten()[0]): name for name, value in self._converted(numbered).items()}
        return {names[number]: numbers[number] for number in sorted(numbers)}

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *arguments: Any, **options: Any) -> None:
        stored = {key.removeprefix(prefix): value for key, value in state_dict.items() if key.startswith(prefix)}
        if converted := self._converted(stored):
            for name in stored.keys() - self.state_dict().keys():
                del state_dict[prefix + name]
            state_dict.update({prefix + name: value for name, value in converted.items()})
        super()._load_from_state_dict(state_dict, prefix, *arguments, **options)

    @_quietly()
    def _converted(self, stored: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """transformers 5 renamed many tensors, and converts the old names when it loads. Empty if there are none."""
        own = self.state_dict().keys()
        if stored.keys() <= own or not hasattr(self.model, "from_pretrained"):
            return {}
        weights = {name.removeprefix("model."): value for name, value in stored.items()}
        with torch.random.fork_rng(devices=[]):
            model, loading = type(self.model).from_pretrained(
                None, config=self.model.config, state_dict=weights, dtype=torch.float32, output_loading_info=True
            )
        if any(f"model.{name}" not in own for name in loading["unexpected_keys"]):
            return {}
        loaded = {name: value for name, value in model.state_dict().items() if name not in loading["missing_keys"]}
        return {f"model.{name}": value for name, value in loaded.items() if f"model.{name}" in own}


def recognises(source: str) -> bool:
    return "/" in source


@_quietly()
def find(source: str, pretrained: bool, input_size: int | None) -> Found:
    config = AutoConfig.from_pretrained(source, trust_remote_code=False)
    processor = AutoImageProcessor.from_pretrained(source, trust_remote_code=False)
    architecture = {"config": json.loads(config.to_json_string(use_diff=False)), "pooled": True}
    size = input_size or processors.own_side(processor)
    mean, deviation, channels = processors.normalisation(processor)
    if not pretrained:
        return Found(build(architecture), architecture, size, mean, deviation, channels=channels)

    model, loading = AutoModel.from_pretrained(
        source, trust_remote_code=False, dtype=torch.float32, output_loading_info=True
    )
    # A checkpoint for classification lacks the pooler, which would then be random.
    if missing := [key for key in loading["missing_keys"] if not key.startswith("pooler.")]:
        raise ValueError(f"its files lack {len(missing)} weights, such as {missing[0]}")
    tower = getattr(model, "vision_model", model)
    architecture["pooled"] = not loading["missing_keys"] and _pools(tower, processors.own_side(processor))
    if not (architecture["pooled"] or _has_class_token(tower)):
        raise UserError(
            f"The backbone '{source}' is a {type(model).__name__}, which gives features for each patch of an image and "
            "none for the whole: it has no pooled output, and no class token that sees every patch. "
            "Choose another model, or timm's version of this one."
        )
    framing = processors.framing(processor)
    fault = "" if framing else f"its {type(processor).__name__} resizes images in a way that skcl cannot follow"
    text = _text_tower(source, model) if config.model_type in _WITH_TEXT else None
    encoder = Encoder(tower, bool(architecture["pooled"]))
    return Found(encoder, architecture, size, mean, deviation, framing, channels, text, fault)


@_quietly()
def build(architecture: dict[str, Any]) -> nn.Module:
    config = AutoConfig.for_model(**architecture["config"])
    config = config.vision_config if config.model_type in _WITH_TEXT else config
    model = AutoModel.from_config(config, trust_remote_code=False, dtype=torch.float32)
    return Encoder(getattr(model, "vision_model", model), architecture["pooled"])


def behaviour(architecture: dict[str, Any]) -> Any:
    config = architecture["config"].get("vision_config") or architecture["config"]
    return [architecture["pooled"], *(config.get(key) for key in _BEHAVIOUR)]


@torch.no_grad()
def _pools(tower: Any, side: int) -> bool:
    try:
        outputs = tower(pixel_values=torch.zeros(1, 3, side, side))
    except Exception:
        # It may take the size that was asked for, and `described` says so if it does not.
        return True
    return getattr(outputs, "pooler_output", None) is not None


def _has_class_token(tower: Any) -> bool:
    """A masked autoencoder's does not count, since it sees a random part of the image."""
    named = any(name.endswith(("cls_token", "class_embedding")) for name, _ in tower.named_parameters())
    return named and not getattr(tower.config, "mask_ratio", 0)


def _text_tower(source: str, model: Any) -> FoundText:
    config = model.config.text_config

    @cache
    @_quietly()
    def tokenizer() -> Any:
        found = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
        # Without its files, transformers makes a tokenizer that knows no word.
        if 2 * len(found) < config.vocab_size:
            raise ValueError("the files of its tokenizer are missing")
        return found

    def encode(texts: Sequence[str]) -> Tensor:
        # SigLIP reads its last position, so it must be padded as in training. It was trained on lower case.
        length, lowered = config.max_position_embeddings, [text.lower() for text in texts]
        tokens = tokenizer()(lowered, padding="max_length", truncation=True, max_length=length, return_tensors="pt")
        pooled = model.text_model(input_ids=tokens["input_ids"]).pooler_output
        return model.text_projection(pooled) if hasattr(model, "text_projection") else pooled

    if hasattr(model, "visual_projection"):
        projection = model.visual_projection.weight.detach().T
    else:
        projection = torch.eye(model.config.vision_config.hidden_size)
    weights = [value for name, value in model.named_parameters() if name.startswith(("text_", "logit_scale"))]
    computation = [getattr(config, key) for key in _BEHAVIOUR]
    return FoundText(encode, projection, model.logit_scale.exp().item(), weights, computation)
