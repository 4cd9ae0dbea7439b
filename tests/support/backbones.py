"""Tiny models with random weights, in folders as their libraries save them."""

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
