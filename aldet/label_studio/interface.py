"""A project's labelling interface, which its owner may have changed."""

from dataclasses import dataclass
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
    def of(cls, project: Project) -> "BoxTool":
        """The first, if there are several."""
        for name, tag in (project["parsed_label_config"] or {}).items():
            if tag["type"] == BOX_TAG and tag["labels"]:
                return cls(name, tag["to_name"][0], tag["inputs"][0]["value"], tag["labels"])
        raise AldetError(
            f"The project {project['title']!r} has no {BOX_TAG} tag with classes in its labelling "
            "interface. Add one, or give a new title as --project."
        )


def with_classes(config: str, classes: list[str]) -> str:
    """They are inserted at the end of the box tool. Every other character stays as it is."""
    content, parser = config.encode(), expat.ParserCreate("utf-8")
    ends = []

    def on_end(tag: str) -> None:
        if tag == BOX_TAG and content.startswith(f"</{tag}".encode(), parser.CurrentByteIndex):
            ends.append(parser.CurrentByteIndex)

    parser.EndElementHandler = on_end
    parser.Parse(content, True)
    end = len(content[: ends[0]].rstrip())
    added = "".join(f"\n    <Label value={quoteattr(name)} />" for name in classes)
    return content[:end].decode() + added + content[end:].decode()
