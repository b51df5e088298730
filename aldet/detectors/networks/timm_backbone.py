"""Any of timm's models that gives feature maps."""

import logging
from difflib import get_close_matches
from pathlib import Path
from textwrap import shorten
from typing import Any

import timm
from huggingface_hub import hf_hub_download
from torch import Tensor, nn

from aldet.detectors.networks.backbones import Architecture, Size, Weights
from aldet.detectors.networks.hub_backbone import HubBackbone
from aldet.detectors.networks.pretrained import read_weights
from aldet.detectors.networks.settings import BUILT_IN, NetworkSettings
from aldet.records.errors import AldetError, suggest

# It warns of a classifier's weights, which a backbone has no use for.
logging.getLogger("timm.models._builder").setLevel(logging.ERROR)


class TimmBackbone(HubBackbone):
    def __init__(self, settings: NetworkSettings, architecture: Architecture, canvas: Size) -> None:
        super().__init__(settings, architecture, canvas)
        self.name = settings.backbone.removeprefix("timm/")
        self.options: dict[str, Any] = {"features_only": True, "out_indices": self.stages}
        if architecture["fixed_size"]:  # timm then resamples its position embeddings
            self.options["img_size"] = self.input_size
        self.network = timm.create_model(self.name, **self.options)
        _unstride_narrow_convs(self.network)

    @classmethod
    def describe(cls, settings: NetworkSettings, folder: Path) -> Architecture:
        name = settings.backbone.removeprefix("timm/")
        config = pretrained_config(name)
        model: Any = timm.create_model(name, features_only=True)
        stages = model.feature_info.info
        return {
            "mean": list(config.mean),
            "std": list(config.std),
            "reductions": [int(stage["reduction"]) for stage in stages],
            "widths": [int(stage["num_chs"]) for stage in stages],
            "fixed_size": config.fixed_input_size,
        }

    def download(self) -> Weights:
        return timm_weights(self.name, hub_file(self.name), **self.options)

    def read_folder(self, folder: Path) -> Weights:
        return self.adopt(read_weights(folder / "model.safetensors"))

    def adopt(self, given: Weights) -> Weights:
        # The whole model goes first, since a backbone passes over missing weights in silence.
        timm_weights(self.name, {"state_dict": dict(given)}, num_classes=0)
        return timm_weights(self.name, {"state_dict": given}, **self.options)

    def stage_maps(self, images: Tensor) -> list[Tensor]:
        maps: list[Tensor] = self.network(images)
        if getattr(self.network, "output_fmt", None) == "NHWC":
            return [each.permute(0, 3, 1, 2) for each in maps]
        return maps


def _unstride_narrow_convs(network: nn.Module) -> None:
    """PyTorch's CPU kernel for the gradient of a strided 1x1 convolution corrupts memory if the
    input has few channels, and has them last. Skipping the pixels first gives the same values.
    """
    for conv in network.modules():
        if not isinstance(conv, nn.Conv2d) or conv.in_channels >= 16:
            continue
        if (conv.kernel_size, conv.stride, conv.padding) == ((1, 1), (2, 2), (0, 0)):
            conv.stride = (1, 1)
            conv.register_forward_pre_hook(_every_second_pixel)


def _every_second_pixel(_: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    return inputs[0][..., ::2, ::2]


def pretrained_config(name: str) -> Any:
    """From timm's own table: a name never leads to a hub's code or settings."""
    if not timm.is_model(name):
        known = [*BUILT_IN, "dinov2", *timm.list_models()]
        raise AldetError(
            f"model.backbone {name!r} is neither built in nor one of timm's models. "
            + suggest(name, get_close_matches(name, known) or [*BUILT_IN, "dinov2"])
        )
    model, _, tag = name.partition(".")
    tagged = timm.list_pretrained(f"{model}.*")
    if tag and name not in tagged:
        raise AldetError(f"timm has no weights {name!r}. {suggest(name, tagged or [model])}")
    return timm.models.get_pretrained_cfg(name) or timm.models.PretrainedCfg()


def hub_file(name: str) -> dict[str, Any]:
    """A source for `timm_weights`. Left to itself, timm would fall back on a pickle."""
    config = pretrained_config(name)
    remedy = "Put the backbone's state dict in weights/ and set model.weights to its name."
    if not config.hf_hub_id:
        raise AldetError(f"timm has no weights for {name} on huggingface.co. {remedy}")
    file = "open_clip_model" if "open_clip" in (config.hf_hub_filename or "") else "model"
    try:
        return {"file": hf_hub_download(config.hf_hub_id, f"{file}.safetensors")}
    except Exception as error:  # the hub's client has many kinds, with no common base
        cause = shorten(str(error), 200)
        raise AldetError(
            f"The weights of {name} could not be downloaded from huggingface.co ({cause}). {remedy}"
        ) from error


def timm_weights(name: str, source: dict[str, Any], **options: Any) -> Weights:
    """`source` gives a "file" or a "state_dict", which timm fits to the model with `options`."""
    overlay = source | {"custom_load": False}
    try:
        model = timm.create_model(name, pretrained=True, pretrained_cfg_overlay=overlay, **options)
    except Exception as error:  # each model converts its weights in its own way
        raise AldetError(
            f"The weights do not fit {name} ({shorten(str(error), 200)}). Set model.backbone to "
            "the model they belong to, or model.image_size to the size that it was trained at."
        ) from error
    return dict(model.state_dict())
