"""From `model.backbone` to a backbone. timm and transformers are imported only when named."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from textwrap import shorten

from aldet.detectors.networks.backbones import Architecture, Backbone, Size, built_in_backbone
from aldet.detectors.networks.hub_backbone import HubBackbone
from aldet.detectors.networks.settings import BUILT_IN, NetworkSettings
from aldet.records.errors import AldetError


def describe_backbone(settings: NetworkSettings, folder: Path) -> Architecture:
    if settings.backbone in BUILT_IN:
        return {}
    return _hub_class(settings.backbone).describe(settings, folder)


def build_backbone(settings: NetworkSettings, architecture: Architecture, canvas: Size) -> Backbone:
    """With random weights."""
    if settings.backbone in BUILT_IN:
        return built_in_backbone(settings)
    return _hub_class(settings.backbone)(settings, architecture, canvas)


@contextmanager
def trying(settings: NetworkSettings) -> Iterator[None]:
    """Refuse by name a backbone that cannot be built or run."""
    try:
        yield
    except AldetError:
        raise
    except Exception as error:  # each of timm's thousand models fails in its own way
        cause = shorten(str(error), 200) or type(error).__name__
        raise AldetError(
            f"The backbone {settings.backbone} gives no feature maps at model.image_size "
            f"{settings.image_size} ({cause}). Try the size that it was trained at, or another "
            "backbone."
        ) from error


def _hub_class(name: str) -> type[HubBackbone]:
    if name == "dinov2" or "/" in name.removeprefix("timm/"):
        from aldet.detectors.networks.dinov2_backbone import Dinov2Backbone

        return Dinov2Backbone
    from aldet.detectors.networks.timm_backbone import TimmBackbone

    return TimmBackbone
