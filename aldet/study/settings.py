"""params.yaml as a whole: reading it, and saying what is wrong with it."""

from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ValidationError, model_validator
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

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
    model: sections.ModelSettings
    train: sections.TrainSettings
    score: sections.ScoreSettings
    evaluate: sections.EvaluateSettings

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.cycles != (wanted := chain(len(self.cycles))):
            listed = ", ".join(f"{cycle}: {previous}" for cycle, previous in wanted.items())
            raise ValueError(f"cycles must each name the one before, without gaps: {{{listed}}}")
        if self.train.frozen and self.model.weights == "none":
            raise ValueError(
                "train.frozen would freeze random weights: set it to 0, or set model.weights"
            )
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
        faults = first_few([_explain(fault) for fault in error.errors()], 10)
        raise AldetError(f"Please correct params.yaml:{faults}") from None


def _explain(fault: ErrorDetails) -> str:
    where = ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden":
        section: Any = Settings
        for key in fault["loc"][:-1]:
            section = section.model_fields[key].annotation
        assert issubclass(section, BaseModel)
        return f"{where} is not a setting. {suggest(str(fault['loc'][-1]), section.model_fields)}"
    if fault["type"] == "missing":
        return f"{where} is missing. Add it, or start again with `aldet preset NAME`."
    if fault["type"] == "value_error":
        return f"{where}: {fault['ctx']['error']}.".removeprefix(": ")
    wanted = fault["msg"].removeprefix("Input ")
    return f"{where or 'The file'} is {fault['input']!r}: {wanted[0].lower()}{wanted[1:]}."
