"""params.yaml as a whole: reading it, and saying what is wrong with it."""

from pathlib import Path
from typing import Any, Self

from pydantic import (
    SerializeAsAny,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from aldet.detectors.families import FAMILIES, find_family
from aldet.records import sections
from aldet.records.errors import AldetError, first_few, suggest


def cycle_name(cycle: int) -> str:
    return f"c{cycle:02d}"


def chain(cycles: int) -> dict[str, str]:
    """The `cycles` setting: each acquisition cycle, and the one before it."""
    return {cycle_name(n): cycle_name(n - 1) for n in range(1, cycles + 1)}


class Settings(sections.Section):
    utility: str
    aggregation: str
    selection: str
    seed: sections.Seed
    cycles: dict[str, str]
    acquire: sections.AcquireSettings
    stop: sections.StopSettings
    data: sections.DataSettings
    generate: sections.GenerateSettings
    split: sections.SplitSettings
    model: SerializeAsAny[sections.ModelSettings]
    train: SerializeAsAny[sections.TrainSettings]
    score: sections.ScoreSettings
    evaluate: sections.EvaluateSettings

    @field_validator("model", mode="before")
    @classmethod
    def _model_of_family(cls, given: object) -> object:
        if not isinstance(given, dict) or "detector" not in given:
            return given
        return find_family(given["detector"]).Model.model_validate(given)

    @field_validator("train", mode="before")
    @classmethod
    def _train_of_family(cls, given: object, info: ValidationInfo) -> object:
        if "model" not in info.data:  # its own faults are reported first
            return {}
        return find_family(info.data["model"].detector).Train.model_validate(given)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.cycles != (wanted := chain(len(self.cycles))):
            listed = ", ".join(f"{cycle}: {previous}" for cycle, previous in wanted.items())
            raise ValueError(f"cycles must each name the one before, without gaps: {{{listed}}}")
        find_family(self.model.detector)(self.model).validate(self.train)
        return self


def load_settings(path: Path) -> Settings:
    try:
        # PyYAML would read the 1e-05 that DVC writes as text.
        values = YAML(typ="safe").load(path)
    except OSError as error:
        raise AldetError(f"{path} cannot be read: {error.strerror}.") from error
    except (YAMLError, RecursionError, ValueError) as error:
        raise AldetError(f"{path} is not valid YAML: {error}") from error
    return parse_settings(values)


def parse_settings(values: object) -> Settings:
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        faults = first_few([_explain(fault, values) for fault in error.errors()], 10)
        raise AldetError(f"Please correct params.yaml:{faults}") from None


def _explain(fault: ErrorDetails, values: Any) -> str:
    where = ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden":
        name, *inner, key = fault["loc"] if len(fault["loc"]) > 1 else ("", *fault["loc"])
        section: Any = Settings.model_fields[str(name)].annotation if name else Settings
        detector = name in ("model", "train") and values["model"].get("detector")
        if detector:
            section = FAMILIES[detector].Model if name == "model" else FAMILIES[detector].Train
        for each in inner:
            section = section.model_fields[each].annotation
        of = f" of the detector {detector}" if detector else ""
        return f"{where} is not a setting{of}. {suggest(str(key), section.model_fields)}"
    if fault["type"] == "missing":
        return f"{where} is missing. Add it, or start again with `aldet preset NAME`."
    if fault["type"] == "value_error":
        return f"{where}: {fault['ctx']['error']}.".removeprefix(": ")
    wanted = fault["msg"].removeprefix("Input ")
    return f"{where or 'The file'} is {fault['input']!r}: {wanted[0].lower()}{wanted[1:]}."
