"""Presets. `demo` is a whole, commented params.yaml; the others list what they change in it."""

import io
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq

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
    for layer in [*_layers(name), *map(dict, changes)]:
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


def _merge(params: CommentedMap, changes: dict[str, Any]) -> None:
    for key, value in changes.items():
        if isinstance(value, dict) and params[key]:  # a section
            _merge(params[key], value)
            continue
        if isinstance(value, list | dict):
            value = CommentedSeq(value) if isinstance(value, list) else CommentedMap(value)
            value.fa.set_flow_style()
        params[key] = value
        if (comment := params.ca.items.get(key)) and comment[2]:
            # Comments are pinned to a column: keep them two spaces from the new value.
            comment[2].column = params.lc.col + len(f"{key}: {value}  ")
