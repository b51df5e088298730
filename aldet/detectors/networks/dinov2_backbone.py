"""DINOv2 (Oquab et al. 2023) from transformers, with or without registers."""

import json
import tempfile
from pathlib import Path

from safetensors.torch import save_file
from torch import Tensor
from transformers import AutoConfig, AutoModel
from transformers.image_processing_base import ImageProcessingMixin

from aldet.detectors.hub import load_config, load_pretrained, loading, without_foreign_code
from aldet.detectors.networks.backbones import (
    IMAGENET_MEAN,
    IMAGENET_STD,
    Architecture,
    Size,
    Weights,
)
from aldet.detectors.networks.hub_backbone import HubBackbone
from aldet.detectors.networks.settings import NetworkSettings
from aldet.records.errors import AldetError

SMALL = "facebook/dinov2-small"
MODEL_TYPES = ("dinov2", "dinov2_with_registers")
REMEDY = (
    "Check model.backbone and the network. Or download the model on another machine, with "
    "`hf download NAME --local-dir FOLDER`, put the folder in weights/ and set model.weights to it."
)


class Dinov2Backbone(HubBackbone):
    def __init__(self, settings: NetworkSettings, architecture: Architecture, canvas: Size) -> None:
        super().__init__(settings, architecture, canvas)
        self.name = _hub_name(settings)
        config = without_foreign_code(AutoConfig.for_model(**architecture["config"]))
        self.network = AutoModel.from_config(config, dtype="float32", trust_remote_code=False)

    @classmethod
    def describe(cls, settings: NetworkSettings, folder: Path) -> Architecture:
        local = folder / settings.weights
        source = local if local.is_dir() else _hub_name(settings)
        config = load_config(source, REMEDY)
        if config.model_type not in MODEL_TYPES:
            raise AldetError(
                f"{source} is a {config.model_type} model, and no DINOv2. Set model.backbone to "
                "a DINOv2 such as facebook/dinov2-base, or to the name of a timm model."
            )
        inputs: dict[str, list[float]] = {}
        if source != local or (local / "preprocessor_config.json").is_file():
            with loading(source, REMEDY):
                inputs, _ = ImageProcessingMixin.get_image_processor_dict(source)
        return {
            "mean": inputs.get("image_mean", IMAGENET_MEAN),
            "std": inputs.get("image_std", IMAGENET_STD),
            "reductions": [config.patch_size],
            "widths": [config.hidden_size],
            "config": json.loads(config.to_json_string()),
        }

    def download(self) -> Weights:
        return dict(load_pretrained(AutoModel, self.name, REMEDY).state_dict())

    def read_folder(self, folder: Path) -> Weights:
        return dict(load_pretrained(AutoModel, folder).state_dict())

    def adopt(self, given: Weights) -> Weights:
        """Through a folder, since transformers renames published weights as it loads them."""
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, self.name)
            self.network.config.save_pretrained(folder)
            save_file({k: v.contiguous() for k, v in given.items()}, folder / "model.safetensors")
            return self.read_folder(folder)

    def stage_maps(self, images: Tensor) -> list[Tensor]:
        rows, columns = (side // self.network.config.patch_size for side in self.input_size)
        tokens = self.network(images).last_hidden_state  # the class token and registers come first
        return [tokens[:, -rows * columns :].unflatten(1, (rows, columns)).permute(0, 3, 1, 2)]


def _hub_name(settings: NetworkSettings) -> str:
    return SMALL if settings.backbone == "dinov2" else settings.backbone
