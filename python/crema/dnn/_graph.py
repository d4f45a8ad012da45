"""A net as OpenCV's importer sees it: every layer, whatever its phase, under a name of its own."""

import os
import warnings
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from crema import _native
from crema._native import Error
from crema.dnn._prototxt import Field, Message, decoded

Floats: TypeAlias = NDArray[np.float32]
Weights: TypeAlias = dict[str, list[list[Floats]]]

MAX_LAYERS = 20000


class Pin(NamedTuple):
    """One top of a node."""

    node: "Node"
    port: int = 0


@dataclass(eq=False)
class Node:
    name: str
    type: str  # As the prototxt has it.
    file: str = ""
    line: int = 1
    settings: Message = Message()  # The blocks whose names end in _param.
    bottoms: list[Pin] = field(default_factory=list)
    tops: int = 1
    blobs: list[Floats] = field(default_factory=list)
    read_ports: set[int] = field(default_factory=set)
    script: object = None  # A registered layer's Script, once a run has needed it.

    @property
    def place(self) -> str:
        return f'{self.file}:{self.line}: layer "{self.name}"'

    @property
    def params(self) -> Message:
        """All of the layer's settings in one flat message, as OpenCV keeps them."""
        return Message(tuple(self.settings.leaves()))

    def warn(self, text: str) -> None:
        """Warns that following OpenCV gives other numbers than the net was trained for."""
        warnings.warn_explicit(f"{self.type}: {text}", UserWarning, self.file, self.line)


def as_matrix(array: Floats) -> Floats:
    """OpenCV's arrays have two axes at least."""
    return array if array.ndim > 1 else array.reshape(array.size, 1)


def read_weights(file: str, contents: bytes | None) -> Weights:
    """Maps each layer's name to a list of blobs for every layer of that name, in file order."""
    weights: Weights = defaultdict(list)
    for name, blobs in _native.read_weights(os.fsencode(file), contents):
        weights[decoded(name)].append(blobs)
    return weights


def _settle_tops(node: Node) -> None:
    if node.type == "Proposal":
        node.tops = max(node.tops, 2)
    elif node.type == "Slice" and "slice_point" in node.params:
        node.tops = max(node.tops, len(node.params.all("slice_point")) + 1)
    elif node.type == "Slice" and len(node.read_ports) - 1 == max(node.read_ports, default=0):
        # OpenCV slices into as many equal parts as there are tops that later layers read.
        if len(node.read_ports) < node.tops:
            node.warn("OpenCV makes no part for a top that nothing reads")
        node.tops = len(node.read_ports)


class Graph:
    """`nodes[0]` has the inputs as its tops. A node's place in the list is its id in OpenCV."""

    def __init__(self, net: Message, file: str, weights: Weights) -> None:
        self.nodes = [Node("_input", "", file)]
        self.inputs: list[str] = []
        self.ids = {"_input": 0}
        self._uses: Counter[str] = Counter()
        self._pins: dict[str, Pin] = {}
        for name in net.all("input"):
            self._add_input(str(name))
        entries = [entry for entry in net.fields if entry.name == "layer"]
        if len(entries) > MAX_LAYERS:
            raise Error(f"{file}: the net is past the limit of {MAX_LAYERS} layers")
        for entry in entries:
            self._import(entry, file, weights)
        for node in self.nodes:
            _settle_tops(node)

    def _add_input(self, name: str) -> None:
        self._pins[name] = Pin(self.nodes[0], len(self.inputs))
        self.inputs.append(name)

    def _import(self, entry: Field, file: str, weights: Weights) -> None:
        layer = entry.value
        if not isinstance(layer, Message):
            raise Error(f'{file}:{entry.line}: expected "{{" after layer')
        name = str(layer.get("name", ""))
        bottoms, tops = ([str(blob) for blob in layer.all(end)] for end in ("bottom", "top"))
        blocks = Message(tuple(block for block in layer.fields if block.name.endswith("_param")))
        node = Node(self._unique(name), str(layer.get("type", "")), file, entry.line, blocks)
        for port, top in enumerate(tops):
            if top in self._pins and top not in bottoms[port : port + 1]:
                raise Error(
                    f'{node.place}: top "{top}" is written twice; '
                    "every layer counts here, whatever its phase"
                )
        if node.type == "Input":
            for top in tops:
                self._add_input(top)
            return
        for bottom in bottoms:
            if bottom not in self._pins:
                raise Error(f'{node.place}: bottom "{bottom}" is not the top of an earlier layer')
        node.bottoms = [self._pins[bottom] for bottom in bottoms]
        node.blobs = weights[name].pop(0) if weights.get(name) else []
        if node.type == "Convolution" and len(tops) == len(bottoms) > 0:
            # OpenCV makes a separate layer for each top, and names the layer after the top.
            for top, source in zip(tops, node.bottoms, strict=True):
                self._pins[top] = self._add(
                    replace(node, name=top, bottoms=[source], read_ports=set())
                )
            return
        node.tops = max(len(tops), 1)
        self._add(self._split(node))
        self._pins.update({top: Pin(node, port) for port, top in enumerate(tops)})

    def _split(self, node: Node) -> Node:
        """OpenCV splits some layers in two. Adds the first, if any, and returns the other."""

        def first(suffix: str, type: str, bottoms: list[Pin], settings: Message) -> Pin:
            name = self._unique(node.name + suffix)
            return self._add(Node(name, type, node.file, node.line, settings, bottoms))

        if node.type == "BatchNorm" and not node.params.get("use_global_stats", True):
            settings = Message.of(mvn_param=Message.of(eps=node.params.get("eps", 1e-5)))
            node.bottoms = [first("/mvn", "MVN", node.bottoms, settings)]
            for blob, value in zip(node.blobs, (0, 1), strict=False):
                blob.fill(value)
        elif node.type == "Axpy" and len(node.bottoms) == 3:
            gate, x, y = node.bottoms
            node.warn("OpenCV gives a·y + x, and not a·x + y")
            node.type = "Eltwise"
            node.bottoms = [first("/scale", "AxpyScale", [y, gate], Message()), x]
        return node

    def _unique(self, name: str) -> str:
        self._uses[name] += 1
        return name if self._uses[name] == 1 else f"{name}_{self._uses[name] - 1}"

    def _add(self, node: Node) -> Pin:
        while node.name in self.ids:  # OpenCV refuses such a net.
            node.name = self._unique(node.name)
        self.ids[node.name] = len(self.nodes)
        self.nodes.append(node)
        for source, port in node.bottoms:
            source.read_ports.add(port)
        return Pin(node)

    def needed_for(self, wanted: list[Pin]) -> list[Node]:
        """The layers that those tops depend on, in order, and without the inputs' node."""
        needed = {pin.node for pin in wanted}
        for node in reversed(self.nodes):
            if node in needed:
                needed.update(pin.node for pin in node.bottoms)
        return [node for node in self.nodes[1:] if node in needed]
