"""A prototxt as a tree of fields, with no schema, since OpenCV takes fields that Caffe lacks."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from crema import _native

_TRUTHS = {"true": 1, "True": 1, "t": 1, "false": 0, "False": 0, "f": 0}
# Numbers are found by pattern, since an int() that fails can swallow a KeyboardInterrupt.
_WHOLE = re.compile(r"[-+]?(0x[\da-f]+|0+|[1-9]\d*)", re.IGNORECASE)
_REAL = re.compile(r"([-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity|nan))f?", re.IGNORECASE)


class Field(NamedTuple):
    name: str
    value: "Message | bytes | str"  # The bytes of a quoted string, or a bare word.
    line: int = 0


Scalar: TypeAlias = int | float | str


def decoded(text: bytes) -> str:
    return text.decode(errors="surrogateescape")


def encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def scalar(value: bytes | str) -> Scalar:
    """Converts a field's value. A boolean becomes 0 or 1, and an enum's name stays text."""
    if isinstance(value, bytes):
        return decoded(value)
    if _WHOLE.fullmatch(value):
        return int(value, 0)
    if real := _REAL.fullmatch(value):
        return float(real[1])
    return _TRUTHS.get(value, value)


@dataclass(frozen=True)
class Message:
    fields: tuple[Field, ...] = ()

    @classmethod
    def of(cls, **values: "Message | bytes | Scalar") -> "Message":
        return cls(
            tuple(
                Field(name, value if isinstance(value, Message | bytes) else str(value))
                for name, value in values.items()
            )
        )

    def __contains__(self, name: str) -> bool:
        return any(field.name == name for field in self.fields)

    def __add__(self, other: "Message") -> "Message":
        return Message(self.fields + other.fields)

    def all(self, name: str) -> list[Any]:
        """Returns every value of the field with that name, leaving out messages."""
        values = (field.value for field in self.fields if field.name == name)
        return [scalar(value) for value in values if not isinstance(value, Message)]

    def get(self, name: str, default: Any = None) -> Any:
        return next(iter(self.all(name)), default)

    def child(self, name: str) -> "Message":
        """Returns the first nested message with that name, or an empty one if there is none."""
        values = (field.value for field in self.fields if field.name == name)
        return next((value for value in values if isinstance(value, Message)), Message())

    def without(self, *names: str) -> "Message":
        return Message(tuple(field for field in self.fields if field.name not in names))

    def overriding(self, **values: "Message | bytes | Scalar") -> "Message":
        return self.without(*values) + Message.of(**values)

    def leaves(self) -> Iterator[Field]:
        """Yields the fields at any depth that are not messages."""
        for field in self.fields:
            if isinstance(field.value, Message):
                yield from field.value.leaves()
            else:
                yield field

    def __str__(self) -> str:
        """Returns the message as a prototxt, on one line of ASCII."""
        return " ".join(f"{name}: {_written(value)}" for name, value, _ in self.fields)


def _written(value: Message | bytes | str) -> str:
    if isinstance(value, bytes):
        plain = (chr(c) if 32 <= c < 127 and c not in b'"\\' else f"\\{c:03o}" for c in value)
        return '"' + "".join(plain) + '"'
    return f"{{ {value} }}" if isinstance(value, Message) else value


def _message(fields: "_native.Fields") -> Message:
    return Message(
        tuple(
            Field(name, _message(value) if isinstance(value, list) else value, line)
            for name, line, value in fields
        )
    )


def read_net(file: str, contents: bytes | None) -> Message:
    """Parses a prototxt. Legacy `layers` entries become `layer` entries, and keep their lines."""
    path = os.fsencode(file)
    text = _native.read_prototxt(path, contents)
    net = _message(_native.parse_fields(text, path))
    if "layers" not in net:
        return net
    text, lines = _native.upgrade_layers(text, path)
    upgraded = _message(_native.parse_fields(text, path))
    layers = (field for field in upgraded.fields if field.name == "layer")
    placed = (field._replace(line=line) for field, line in zip(layers, lines, strict=True))
    return net.without("layers") + Message(tuple(placed))
