"""Opening label files within stated limits, with errors that name the file."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError

import msgspec
import yaml
from defusedxml import DefusedXmlException, ElementTree

from aldet.records.errors import AldetError

GB, MB = 10**9, 10**6
# BDD100K's largest label file has 1.4 GB.
MAX_BYTES = {".json": 4 * GB, ".xml": GB, ".yaml": MB, ".yml": MB}
MAX_TEXT_BYTES = 200 * MB
MAX_XML_DEPTH = 100

_STRING_OR_NAN = re.compile(rb'("(?:[^"\\]++|\\.)*+"?)|NaN|-?Infinity')


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Say which file a parser's error is about."""
    try:
        yield
    except RecursionError:
        raise AldetError(f"{path} is nested too deeply. Check the file.") from None
    except UnicodeError:
        raise AldetError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise AldetError(f"{path} cannot be read: {error.strerror}.") from None
    except (ParseError, DefusedXmlException) as error:
        raise AldetError(f"{path} is not valid XML: {error}. Repair or export it again.") from None
    except (msgspec.DecodeError, yaml.YAMLError, ValueError, LookupError, OverflowError) as error:
        raise AldetError(f"{path}: {error}. Repair or export it again.") from None


def check_limit(path: Path) -> None:
    limit = MAX_BYTES.get(path.suffix.lower(), MAX_TEXT_BYTES)
    if path.stat().st_size > limit:
        raise AldetError(f"{path} is over the limit of {limit // MB:,} MB. Split it into parts.")


def read_bytes(path: Path) -> bytes:
    check_limit(path)
    return path.read_bytes()


def read_lines(path: Path) -> list[str]:
    with reading(path):
        return [line.strip() for line in read_bytes(path).decode("utf-8-sig").splitlines()]


def read_json(path: Path, kind: Any) -> Any:
    data = read_bytes(path)
    if b"\0" in data[:8]:
        raise UnicodeError  # UTF-16, for which the parser's own message would not help
    start = len(codecs.BOM_UTF8) * data.startswith(codecs.BOM_UTF8)
    try:
        return _decoder(kind).decode(memoryview(data)[start:])
    except msgspec.DecodeError:
        if b"NaN" not in data and b"Infinity" not in data:
            raise
    # Python writes these two although JSON lacks them. They stand for no value.
    data = _STRING_OR_NAN.sub(lambda match: match[1] or b"null", data[start:])
    return _decoder(kind).decode(data)


def decode_record(record: msgspec.Raw, kind: Any, what: str, number: int) -> Any:
    """Records are decoded one at a time, so that a large file's never all exist at once."""
    try:
        return _decoder(kind).decode(record)
    except msgspec.ValidationError as error:
        raise ValueError(f"the {what} at position {number}: {error}") from None


@cache
def _decoder(kind: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(kind, strict=False)  # numbers may be quoted


def read_xml(path: Path) -> Element:
    """Entities are refused, not expanded."""
    depth = 0
    element: Element
    for event, element in ElementTree.iterparse(io.BytesIO(read_bytes(path)), ("start", "end")):
        depth += 1 if event == "start" else -1
        if depth > MAX_XML_DEPTH:
            raise RecursionError
        element.tag = element.tag.rpartition("}")[2]  # without its namespace
    return element
