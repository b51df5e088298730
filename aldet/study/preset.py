"""Presets. `demo` is a whole, commented params.yaml; the others list what they change in it."""

import io
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from aldet.detectors.families import find_family
from aldet.detectors.protocol import OwnModelSettings
from aldet.records.errors import AldetError, suggest
from aldet.study.settings import Settings, chain, parse_settings

FOLDER = Path(__file__).with_name("presets")


def preset_names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.yaml"))


def preset_text(name: str, *changes: dict[str, Any]) -> str:
    """A preset as params.yaml. `changes` nest like the file, but give `cycles` as a number."""
    if name not in preset_names():
        raise AldetError(f"There is no preset {name!r}. {suggest(name, preset_names())}")
    yaml = YAML()
    yaml.representer.add_representer(
        type(None), lambda writer, _: writer.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    params = yaml.load(FOLDER / "demo.yaml")
    layers = [*_layers(name), *map(dict, changes)]
    named = [params["model"]["detector"]]
    for layer in layers:
        named.append(layer.get("model", {}).get("detector", named[-1]))
    if not same_keys(named[0], named[-1]):
        _write_defaults(params, named[-1])
    for layer, detector in zip(layers, named[1:], strict=True):
        if not same_keys(detector, named[-1]):
            layer = {key: value for key, value in layer.items() if key not in ("model", "train")}
        if "cycles" in layer:
            cycles = chain(layer.pop("cycles"))
            params["cycles"].clear()
            params["cycles"].update(cycles)
        _merge(params, layer)
    text = io.StringIO()
    yaml.dump(params, text)
    return text.getvalue()


def preset_settings(name: str, *changes: dict[str, Any]) -> Settings:
    return parse_settings(YAML(typ="safe").load(preset_text(name, *changes)))


def _layers(name: str) -> list[dict[str, Any]]:
    if name == "demo":
        return []
    layer = YAML(typ="safe").load(FOLDER / f"{name}.yaml")
    return [*_layers(layer.pop("extends", "demo")), layer]


def same_keys(detector: str, other: str) -> bool:
    """Whether the model and train sections of one detector serve the other."""
    a, b = find_family(detector), find_family(other)
    return a is b or (a.Train is b.Train and a.Model is not OwnModelSettings)


def _write_defaults(params: CommentedMap, detector: str) -> None:
    family = find_family(detector)
    for name, section in [("model", family.Model), ("train", family.Train)]:
        params[name] = CommentedMap()
        for key, field in section.model_fields.items():
            if field.description:
                params[name].yaml_add_eol_comment(field.description, key, column=0)
            default = None if field.is_required() else field.get_default(call_default_factory=True)
            _merge(params[name], {key: to_jsonable_python(default)})
    for following in ("train", "score"):
        params.yaml_set_comment_before_after_key(following, "\n")


def _merge(params: CommentedMap, changes: dict[str, Any]) -> None:
    for key, value in changes.items():
        if isinstance(value, dict) and params.get(key):  # a section
            _merge(params[key], value)
            continue
        if isinstance(value, list | dict):
            value = CommentedSeq(value) if isinstance(value, list) else CommentedMap(value)
            value.fa.set_flow_style()
        params[key] = value
        if (comment := params.ca.items.get(key)) and comment[2]:
            # Comments are pinned to a column: keep them two spaces from the new value.
            comment[2].column = (2 if params.lc.col is None else params.lc.col) + len(
                f"{key}: {value}  "
            )
