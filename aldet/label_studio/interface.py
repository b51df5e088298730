"""A project's labelling interface, which its owner may have changed."""

from dataclasses import dataclass
from xml.etree.ElementTree import Element, tostring
from xml.parsers import expat
from xml.sax.saxutils import quoteattr

from aldet.label_studio.projects import Project
from aldet.records.errors import AldetError

BOX_TAG = "RectangleLabels"


@dataclass(frozen=True)
class BoxTool:
    name: str  # of its tag
    image_tag: str
    image_field: str  # of a task's data
    classes: list[str]

    @classmethod
    def of(cls, project: Project) -> BoxTool:
        """The first, if there are several."""
        for name, tag in (project["parsed_label_config"] or {}).items():
            if tag["type"] == BOX_TAG and tag["labels"]:
                return cls(name, tag["to_name"][0], tag["inputs"][0]["value"], tag["labels"])
        raise AldetError(
            f"The project {project['title']!r} has no {BOX_TAG} tag with classes in its labelling "
            "interface. Add one, or give a new title as --project."
        )


def with_classes(config: str, classes: list[str]) -> str:
    added = "".join(f"\n    <Label value={quoteattr(name)} />" for name in classes)
    return _inserted(config, _closings(config, BOX_TAG)[0], added)


def with_tags(config: str, tags: list[Element], tool: BoxTool) -> str:
    for tag in tags:
        own = Element(tag.tag, tag.attrib | {"toName": tool.image_tag})
        own.extend(tag)
        added = "\n  " + tostring(own, encoding="unicode")
        config = _inserted(config, _closings(config, "View")[-1], added)
    return config


def _closings(config: str, name: str) -> list[int]:
    """Where each </`name`> begins, in bytes. A search would also find those in comments."""
    content, parser = config.encode(), expat.ParserCreate("utf-8")
    found = []

    def on_end(tag: str) -> None:
        if tag == name and content.startswith(f"</{tag}".encode(), parser.CurrentByteIndex):
            found.append(parser.CurrentByteIndex)

    parser.EndElementHandler = on_end
    parser.Parse(content, True)
    return found


def _inserted(config: str, before: int, added: str) -> str:
    """Every other character stays as it is."""
    start = config.encode()[:before].decode().rstrip()
    return start + added + config[len(start) :]
