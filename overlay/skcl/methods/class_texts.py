"""The words for each class, for methods that read a backbone's text tower."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal

from pydantic import Field
from torch.nn.functional import normalize

from skcl.data.class_names import codes_among
from skcl.errors import UserError, listing
from skcl.methods.base import Task
from skcl.model.backbones.text import TextFeatures
from skcl.names import unnumbered
from skcl.options import Options
from skcl.streams import Stream, stream

_WORDNET_CODE = re.compile(r"(?<![^\W_])n\d{8}(?![^\W_])")


class TextOptions(Options):
    text: Literal["names", "descriptions"] = Field(
        "names", description="Each class's name in the prompts, or its description in the graph"
    )
    prompts: str = Field(
        "a photo of a {}.", description="`{}` stands for the name. Several, divided by vertical bars, are averaged"
    )
    shuffle_text: bool = Field(False, description="A control: the texts are permuted, anew for each seed")


def class_words(names: Sequence[str]) -> list[str]:
    """The names as they are written in a sentence: `014.Indigo_Bunting` is `Indigo Bunting`. A code is refused.

    Numbers stay if only some names begin with one, or if they alone tell two names apart, as in `3 stars`.
    """
    texts = [_without_codes(name) for name in names]
    bare = [unnumbered(text) for text in texts]
    if all(short != text for short, text in zip(bare, texts, strict=True)) and len(set(bare)) == len(set(texts)):
        texts = bare
    if codes := _saying_nothing(dict(zip(names, texts, strict=True))):
        raise UserError(
            f"These classes have codes for names, which tell a text tower nothing: {listing(codes)}. "
            "Name them with --class-names, or describe them with --graph and --set text=descriptions."
        )
    return [" ".join(re.sub(r"[_-]|(?<=[a-z]{2})(?=[A-Z][a-z])", " ", text).split()) for text in texts]


def class_texts(task: Task, options: TextOptions) -> list[list[str]]:
    """The same number of texts for each class. It loads nothing, so a method's `check` may call it."""
    if task.text is None:
        raise UserError(
            "This method reads a text tower, and the backbone has none. Choose a CLIP or SigLIP model of transformers "
            "or open_clip, such as --backbone google/siglip-base-patch16-224 or --backbone ViT-B-16:openai."
        )
    if options.text == "descriptions":
        assert task.graph
        described = {node.name: _without_codes(node.description) for node in task.graph.descriptions.classes}
        if codes := _saying_nothing(described):
            raise UserError(f"The graph describes these classes by a code: {listing(codes)}. Describe them in words.")
        return [[text] for text in described.values()]
    prompts = [prompt.strip() for prompt in options.prompts.split("|")]
    if without := [f"'{prompt}'" for prompt in prompts if "{}" not in prompt]:
        raise UserError(f"A prompt needs {{}} where the class's name goes, and these have none: {listing(without)}.")
    return [[prompt.replace("{}", words) for prompt in prompts] for words in class_words(task.class_names)]


def class_features(task: Task, options: TextOptions) -> TextFeatures:
    """Its `texts` [C, D] are the mean directions of each class's texts."""
    texts = class_texts(task, options)
    assert task.text
    found = task.text.encode([text for of_class in texts for text in of_class])
    means = normalize(found.texts.unflatten(0, (len(texts), -1)).mean(dim=1))
    if options.shuffle_text:
        means = means[stream(task.seed, 0, Stream.SHUFFLED_GRAPH).permutation(len(means))]
    return found._replace(texts=means)


def _without_codes(text: str) -> str:
    return _WORDNET_CODE.sub("", text).replace("()", "").strip(" _-")


def _saying_nothing(texts: Mapping[str, str]) -> list[str]:
    """The classes whose text is a code, or has no letter."""
    codes = codes_among(list(texts.values()))
    return [name for name, text in texts.items() if text in codes or not any(map(str.isalpha, text))]
