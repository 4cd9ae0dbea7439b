"""The prompt, and a local instruction-tuned model that answers it."""

import re
from collections.abc import Callable

from skcl.errors import UserError

# Openly licensed and ungated, small enough for a CPU, and good at following an instruction for its size.
DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
DEFAULT_PROMPT = 'Describe "{name}" in one sentence: first how it looks, then how it behaves or what it is used for.'
_MAX_TOKENS = 80
# As in CUB's `001.Black_footed_Albatross` and Stanford Dogs' `n02085620-Chihuahua`. The 3 of `3 stars` stays.
_NUMBERING = re.compile(r"^(?:\d+\.|(?:0\d+|n\d{8})[\s._-]+)(?=\D)")


def prompt_for(template: str, name: str) -> str:
    if "{name}" not in template:
        raise UserError("--prompt needs {name} where the class's name goes.")
    return template.replace("{name}", _NUMBERING.sub("", name).replace("_", " "))


def first_sentence(answer: str) -> str:
    """A full stop after a single letter is an initial, as in `T. rex`, and ends nothing."""
    return re.split(r"(?<=\w\w[.!?])\s+(?=[A-Z])", " ".join(answer.split()), maxsplit=1)[0]


def load_drafter(model_name: str) -> Callable[[str], str]:
    """A function from prompt to sentence. Decoding is greedy, so a prompt always gives the same one."""
    import torch
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    on_gpu = torch.cuda.is_available()
    try:
        two_part = transformers.AutoConfig.from_pretrained(model_name).is_encoder_decoder
        loader = transformers.AutoModelForSeq2SeqLM if two_part else transformers.AutoModelForCausalLM
        tokenizer = transformers.AutoTokenizer.from_pretrained(model_name)
        model = loader.from_pretrained(model_name, dtype="auto" if on_gpu else torch.float32)
    except (OSError, ValueError) as error:
        raise UserError(
            f"Cannot load the language model '{model_name}': {str(error).splitlines()[0]} Check the name and the "
            "connection to Hugging Face, pass a local folder to --model, or use --print-prompts with another model."
        ) from error
    if not (two_part or tokenizer.chat_template):
        raise UserError(
            f"'{model_name}' has no chat template, so it would not follow the prompt. Use an instruct model."
        )
    model.to("cuda" if on_gpu else "cpu")

    def draft(prompt: str) -> str:
        if two_part:
            inputs = tokenizer(prompt, return_tensors="pt")
        else:
            chat = [{"role": "user", "content": prompt}]
            inputs = tokenizer.apply_chat_template(
                chat, add_generation_prompt=True, return_dict=True, return_tensors="pt"
            )
        (tokens,) = model.generate(**inputs.to(model.device), max_new_tokens=_MAX_TOKENS, do_sample=False)
        answer = tokens if two_part else tokens[inputs["input_ids"].shape[1] :]
        return first_sentence(tokenizer.decode(answer, skip_special_tokens=True))

    return draft
