"""The part of a net that some outputs need, made ready to run."""

import os
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from crema import _native
from crema._native import Error
from crema.dnn._graph import Floats, Graph, Node, Pin, as_matrix
from crema.dnn._lowering import Step, lenient_form, lower
from crema.dnn._prototxt import Field, Message, encoded


class Device(NamedTuple):
    gpu: int | None
    threads: int
    keep_ties: bool


def _repeated(name: str, values: Sequence[Message | bytes | str]) -> Message:
    return Message(tuple(Field(name, value) for value in values))


class _Writer:
    """Writes the lowered prototxt. Each layer stays on the line that it has in the user's file, so
    that errors point into that file."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._lines: dict[int, list[str]] = defaultdict(list)
        self.parts: list[_native.LayerParts] = []
        self.ids: list[int] = []  # For each written layer, the id of its node.

    def blob(self, pin: Pin) -> bytes:
        return f"{self._graph.ids[pin.node.name]}.{pin.port}".encode()

    def add_inputs(self, ports: Sequence[int], values: Sequence[Floats]) -> None:
        shapes = [_repeated("dim", list(map(str, array.shape))) for array in values]
        step = Step("Input", Message.of(input_param=_repeated("shape", shapes)))
        node = self._graph.nodes[0]
        self._add_layer(node, step, [], [self.blob(Pin(node, port)) for port in ports])

    def add(self, node: Node, steps: Sequence[Step]) -> None:
        known = [self.blob(pin) for pin in node.bottoms]
        for count, step in enumerate(steps, 1):
            bottoms = known if step.bottoms is None else [known[i] for i in step.bottoms if known]
            tops = [self.blob(Pin(node, port)) for port in range(step.tops)]
            if count < len(steps):
                tops = [b"%s.%d" % (tops[0], count)]
            self._add_layer(node, step, bottoms, tops)
            known = known + tops

    def _add_layer(self, node: Node, step: Step, bottoms: list[bytes], tops: list[bytes]) -> None:
        layer = Message.of(name=encoded(node.name), type=encoded(step.type)) + step.settings
        layer += _repeated("bottom", bottoms) + _repeated("top", tops)
        self._lines[node.line].append(str(Message.of(layer=layer)))
        self.parts.append(_native.LayerParts(step.weights, step.are_as_stored, step.script))
        self.ids.append(self._graph.ids[node.name])

    def text(self) -> str:
        return "\n".join(" ".join(self._lines.get(i + 1, ())) for i in range(max(self._lines)))


class Program:
    """Computes the wanted tops, and keeps no other blob. It adapts to the inputs' shapes."""

    def __init__(self, graph: Graph, wanted: list[Pin], device: Device) -> None:
        self._graph, self._wanted, self._device = graph, wanted, device
        self._nodes = graph.needed_for(wanted)
        pins = {pin for node in self._nodes for pin in node.bottoms}
        self._ports = sorted(pin.port for pin in pins if pin.node is graph.nodes[0])
        self._engine: _native.Engine | None = None
        self._is_lenient = False
        self._ids: list[int] = []

    def run(self, given: dict[int, Floats]) -> list[Floats]:
        """`given` has the net's inputs that are set, by their ports."""
        try:
            inputs = [given[port] for port in self._ports]
        except KeyError as missing:
            name = self._graph.inputs[missing.args[0]]
            raise Error(f'the input "{name}" was never set') from None
        try:
            outputs = (self._engine or self._build(inputs, self._is_lenient)).run(inputs)
        except Error as error:
            if type(error) is not Error or error.__cause__ or self._is_lenient:
                raise  # Only a built-in layer's refusal is retried, and only once.
            outputs = self._run_leniently(inputs, error)
        return [as_matrix(output) for output in outputs]

    def _run_leniently(self, inputs: list[Floats], refusal: Error) -> list[Floats]:
        if not any(
            lenient_form(node) and str(refusal).startswith(node.place) for node in self._nodes
        ):
            raise refusal
        strict = self._engine, self._ids
        try:
            outputs = self._build(inputs, is_lenient=True).run(inputs)
        except Error:
            self._engine, self._ids = strict
            raise
        self._is_lenient = True
        return outputs

    def _build(self, inputs: list[Floats], is_lenient: bool) -> _native.Engine:
        writer = _Writer(self._graph)
        writer.add_inputs(self._ports, inputs)
        for node in self._nodes:
            writer.add(node, lower(node, is_lenient))
        file = os.fsencode(self._graph.nodes[0].file)
        outputs = [writer.blob(pin) for pin in self._wanted]
        self._engine = _native.Engine(writer.text(), file, writer.parts, outputs, *self._device)
        self._ids = writer.ids
        return self._engine

    def nanoseconds(self) -> list[int]:
        """Returns the time of the last run for each of the graph's nodes."""
        totals = [0] * len(self._graph.nodes)
        times = self._engine.nanoseconds() if self._engine else []
        for id, time in zip(self._ids, times, strict=True):
            totals[id] += time
        return totals
