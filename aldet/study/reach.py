"""The code that some definitions reach, in the library and in plugin files. Nothing is run."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from aldet.runtime.digests import LIBRARY, digest
from aldet.study.definitions import COMPUTED, ON_IMPORT, Module, parse_module


@dataclass
class Code:
    """Names are in full, such as aldet.records.boxes.iou. A module's stands for all of it."""

    sources: dict[str, str] = field(default_factory=dict)  # of modules outside the library
    library: Path = LIBRARY

    def __post_init__(self) -> None:
        self.module, self.look_up = cache(self._read), cache(self._look_up)

    def reach(
        self, roots: Iterable[str], follows: Callable[[str, str], bool] = lambda user, name: True
    ) -> dict[str, str]:
        """The digest of each definition. `follows` says whether a module's use of a name counts."""
        found, seen, waiting = {}, set(), list(roots)
        while waiting:
            if (name := waiting.pop()) not in seen:
                seen.add(name)
                module, own, parts, uses = self.look_up(name)
                if parts:
                    found[f"{module}.{own}"] = digest(*parts)
                waiting += [use for use in uses if follows(module, use)]
        return dict(sorted(found.items()))

    def by_module(self, reached: dict[str, str]) -> dict[str, str]:
        parts: dict[str, list[str]] = defaultdict(list)
        for name, each in reached.items():
            parts[self._split(name)[0]] += [name, each]
        return {module: digest(*each) for module, each in parts.items()}

    def _read(self, name: str) -> Module | None:
        """None for another package's module, which is not followed."""
        if name in self.sources:
            return parse_module(self.sources[name], "")
        top, *inner = name.split(".")
        if top != self.library.name:
            return None
        place = self.library.joinpath(*inner)
        if (place / "__init__.py").is_file():
            return parse_module((place / "__init__.py").read_text("utf-8"), name)
        file = place.with_name(f"{place.name}.py")
        if file.is_file():
            return parse_module(file.read_text("utf-8"), name.rpartition(".")[0])
        return None

    def _split(self, name: str) -> tuple[str, list[str]]:
        """Its innermost module, and the rest."""
        module, *rest = name.split(".")
        while rest and self.module(f"{module}.{rest[0]}"):
            module = f"{module}.{rest.pop(0)}"
        return module, rest

    def _look_up(self, name: str) -> tuple[str, str, list[str], list[str]]:
        """Its module, its name there, the digests of its definitions, and the names they use."""
        where, rest = self._split(name)
        if not (module := self.module(where)):
            return where, "", [], []
        if not rest:
            return where, "", [], [f"{where}.{own}" for own in module.definitions]
        own, *attributes = rest
        if own.endswith("]") and own not in module.definitions:
            own = f"{own.partition('[')[0]}[{COMPUTED}]"
        definitions = module.definitions.get(own, [])
        imported = sorted(module.imports.get(own, ()))
        uses = [f"{where}.{use}" for each in definitions for use in each.uses]
        uses += [".".join([each, *attributes]) for each in imported]
        if not definitions and not imported:
            uses += [".".join([each, *rest]) for each in module.imports.get("*", ())]
        uses += [f"{each}.{ON_IMPORT}" for each in (where, where.rpartition(".")[0]) if each]
        return where, own, [*(each.digest for each in definitions), *imported], uses
