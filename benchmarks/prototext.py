"""Protocol Buffers' text format as nested lists of fields, with no schema."""

import re
from collections.abc import Iterator
from typing import Any

TOKEN = re.compile(r"""#.*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[{}]|[^\s{}:#,;]+""")


class Message(list[tuple[str, Any]]):
    """(field, value) pairs. A value is a Message, or a scalar as it was written."""

    def all(self, field: str) -> list[Any]:
        return [
            value if isinstance(value, Message) else value.strip("\"'")
            for name, value in self
            if name == field
        ]

    def one(self, field: str, default: Any = None) -> Any:
        return (self.all(field) or [default])[-1]

    def part(self, field: str) -> "Message":
        part: Message = self.one(field, Message())
        return part

    def ints(self, field: str) -> list[int]:
        return [int(value) for value in self.all(field)]

    def drop(self, *fields: str) -> None:
        self[:] = [pair for pair in self if pair[0] not in fields]

    def __str__(self) -> str:
        return " ".join(
            f"{name} {{ {value} }}" if isinstance(value, Message) else f"{name}: {value}"
            for name, value in self
        )


def parse(text: str) -> Message:
    def message(tokens: Iterator[str]) -> Message:
        fields = Message()
        for name in tokens:
            if name == "}":
                break
            value = next(tokens)
            fields.append((name, message(tokens) if value == "{" else value))
        return fields

    return message(token for token in TOKEN.findall(text) if not token.startswith("#"))
