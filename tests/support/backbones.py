"""Tiny models with random weights, in folders as their libraries save them."""

import json

import torch


def timm_folder(folder, seed=0):
    """A ResNet that takes 16 pixels."""
    import timm
    from timm.models._hub import save_for_hf

    arguments = {"channels": (8, 8, 8, 12), "stem_width": 4}
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        model = timm.create_model("test_resnet", zero_init_last=False, **arguments)
    model.pretrained_cfg |= {"input_size": (3, 16, 16), "mean": (0.4, 0.5, 0.6), "std": (0.1, 0.2, 0.3)}
    save_for_hf(model, folder, model_args=arguments, safe_serialization=True)
    return folder


def transformers_folder(folder):
    """A vision transformer for classification, which takes 16 pixels."""
    from transformers import ViTConfig, ViTForImageClassification, ViTImageProcessor

    sizes = {"hidden_size": 12, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    with torch.random.fork_rng():
        torch.manual_seed(0)
        ViTForImageClassification(ViTConfig(image_size=16, patch_size=4, **sizes)).save_pretrained(folder)
    ViTImageProcessor(size={"height": 16, "width": 16}, image_mean=[0.4, 0.5, 0.6]).save_pretrained(folder)
    return folder


def saved(folder, kind, config, processor):
    """A model of transformers. Its own start is so small that its features would hardly depend on the image."""
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(0)
        model = kind(config)
        for parameter in model.parameters():
            if parameter.ndim > 1:
                parameter.normal_(std=parameter[0].numel() ** -0.5)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def vision_language_folder(folder, kind="clip"):
    """A `clip` or `siglip` of transformers, which takes 16 pixels and reads letter by letter."""
    import transformers
    from tokenizers import Regex, Tokenizer, models, pre_tokenizers, processors

    vocabulary = {letter: number for number, letter in enumerate([*"?_abcdefghijklmnopqrstuvwxyz .", "<end>"])}
    letters = Tokenizer(models.WordLevel(vocabulary, "?"))
    letters.pre_tokenizer = pre_tokenizers.Split(Regex("."), "isolated")
    letters.post_processor = processors.TemplateProcessing("$A <end>", special_tokens=[("<end>", vocabulary["<end>"])])
    names = ["input_ids"] if kind == "siglip" else ["input_ids", "attention_mask"]
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=letters, pad_token="_", model_input_names=names)
    tokenizer.save_pretrained(folder)
    sizes = {"hidden_size": 12, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    ends = {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": vocabulary["<end>"]}
    towers = {
        "text_config": sizes | ends | {"vocab_size": len(vocabulary), "max_position_embeddings": 32},
        "vision_config": sizes | {"image_size": 16, "patch_size": 4},
    }
    if kind == "siglip":
        processor = transformers.SiglipImageProcessor(size={"height": 16, "width": 16})
        return saved(folder, transformers.SiglipModel, transformers.SiglipConfig(**towers), processor)
    processor = transformers.CLIPImageProcessor(size={"shortest_edge": 16}, crop_size={"height": 16, "width": 16})
    return saved(folder, transformers.CLIPModel, transformers.CLIPConfig(projection_dim=8, **towers), processor)


def open_clip_folder(folder, preprocessing=None, **changes):
    """A CLIP of open_clip, which takes 16 pixels."""
    import open_clip
    from safetensors.torch import save_file

    config = {
        "embed_dim": 8,
        "vision_cfg": {"image_size": 16, "layers": 1, "width": 12, "head_width": 6, "patch_size": 4},
        "text_cfg": {"context_length": 16, "width": 4, "heads": 1, "layers": 1},
    } | changes
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = open_clip.CLIP(**config)
    folder.mkdir(parents=True)
    save_file(model.state_dict(), folder / "open_clip_model.safetensors")
    stored = {"model_cfg": config, "preprocess_cfg": preprocessing or {}}
    (folder / "open_clip_config.json").write_text(json.dumps(stored))
    return folder


def timm_clip_folder(folder, tag="openai", classes=512):
    """A small copy of the config that timm publishes with OpenAI's CLIP, which names a network with GELU."""
    import timm
    from timm.models._hub import save_for_hf

    arguments = {"img_size": 16, "patch_size": 4, "embed_dim": 12, "depth": 1, "num_heads": 2}
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(0)
        model = timm.create_model(f"vit_base_patch16_clip_224.{tag}", num_classes=classes, **arguments)
        for parameter in model.parameters():
            parameter.add_(0.3 * torch.randn_like(parameter))
    model.pretrained_cfg |= {"input_size": (3, 16, 16)}
    save_for_hf(model, folder, model_args=arguments, safe_serialization=True)
    return folder
