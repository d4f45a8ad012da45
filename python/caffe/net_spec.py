"""Nets as Python expressions: `n.conv = layers.Convolution(n.data, num_output=8)`."""

from collections import Counter, OrderedDict
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from caffe.proto import caffe_pb2


class _NoSuchTop(AttributeError, KeyError):
    """Caffe raises a KeyError for a missing top, but `hasattr` needs an AttributeError."""


def param_name_dict() -> dict[str, str]:
    """Maps the stem of each settings message to its field's: "InnerProduct" to "inner_product"."""
    return {
        field.message_type.name.removesuffix("Parameter"): field.name.removesuffix("_param")
        for field in caffe_pb2.LayerParameter.DESCRIPTOR.fields
        if field.name.endswith("_param")
    }


# The block of settings for each type of layer: "convolution_param" for "Convolution".
_BLOCKS = {kind: f"{stem}_param" for kind, stem in param_name_dict().items()} | {
    "Deconvolution": "convolution_param",
    "LSTM": "recurrent_param",
    "Lstm": "lstm_param",
}


def assign_proto(message: Any, name: str, value: Any) -> None:
    """Sets a field from numbers, lists and dictionaries. A list of one may be left unwrapped."""
    field = getattr(message, name)
    if hasattr(field, "extend"):
        for item in value if isinstance(value, list | tuple) else [value]:
            if isinstance(item, dict):
                _assign_all(field.add(), item)
            else:
                field.append(item)
    elif isinstance(value, dict):
        _assign_all(field, value)
    else:
        setattr(message, name, value)


def _assign_all(message: Any, fields: Mapping[str, Any]) -> None:
    for name, value in fields.items():
        assign_proto(message, name, value)


class Top:
    """Top number n of a layer."""

    def __init__(self, fn: "Function", n: int) -> None:
        self.fn, self.n = fn, n

    def to_proto(self) -> Any:
        return to_proto(self)


class Function:
    """A layer, with the tops that it reads."""

    def __init__(self, type_name: str, inputs: tuple[Top, ...], params: dict[str, Any]) -> None:
        for index, top in enumerate(inputs):
            if not isinstance(top, Top):
                raise TypeError(f"{type_name} input {index} is not a Top (type is {type(top)})")
        self.type_name, self.inputs, self.params = type_name, inputs, params
        self.ntop = params.pop("ntop", 1)
        self.in_place = params.pop("in_place", False)
        self.tops = tuple(Top(self, n) for n in range(self.ntop))


def _layer_of(node: Top | Function) -> Function:
    return node.fn if isinstance(node, Top) else node


def _in_order(ends: Iterator[Function]) -> Iterator[Function]:
    """Yields each layer once, in topological order. Recursion would overflow on a deep net."""
    done: set[Function] = set()
    for end in ends:
        pending = [end]
        while pending:
            if waiting := [top.fn for top in pending[-1].inputs if top.fn not in done]:
                pending.append(waiting[0])
            elif (layer := pending.pop()) not in done:
                done.add(layer)
                yield layer


def _net_message(ends: Iterator[Function], names: dict[Top | Function, str]) -> Any:
    counts: Counter[str] = Counter()

    def name_of(node: Top | Function) -> str:
        if node not in names:
            kind = _layer_of(node).type_name
            counts[kind] += 1
            names[node] = f"{kind}{counts[kind]}"
        return names[node]

    net = caffe_pb2.NetParameter()
    blobs: dict[Top, str] = {}
    for function in _in_order(ends):
        layer = net.layer.add(type=function.type_name)
        layer.bottom.extend(blobs[top] for top in function.inputs)
        layer.top.extend(layer.bottom if function.in_place else map(name_of, function.tops))
        blobs.update(zip(function.tops, layer.top, strict=False))
        layer.name = name_of(
            function.tops[0] if function.tops and function not in names else function
        )
        block = _BLOCKS.get(function.type_name)
        for key, value in function.params.items():
            is_own = block and key in getattr(layer, block).DESCRIPTOR.fields_by_name
            assign_proto(getattr(layer, block) if block and is_own else layer, key, value)
    return net


def to_proto(*tops: Top | Function) -> Any:
    """Returns a NetParameter with every layer that the tops need, under generated names."""
    return _net_message(map(_layer_of, tops), {})


class NetSpec:
    """A net under construction, whose tops are set and read by name, as attributes or items."""

    tops: "OrderedDict[str, Top | Function]"

    def __init__(self) -> None:
        super().__setattr__("tops", OrderedDict())

    def __setattr__(self, name: str, value: Top | Function) -> None:
        self.tops[name] = value

    def __getattr__(self, name: str) -> Any:
        if name not in self.__dict__.get("tops", ()):
            raise _NoSuchTop(f'the net has no top "{name}"')
        return self.tops[name]

    def __getitem__(self, name: str) -> Any:
        return self.tops[name]

    def __delitem__(self, name: str) -> None:
        del self.tops[name]

    def __contains__(self, name: str) -> bool:
        return name in self.tops

    __setitem__ = __setattr__

    def keys(self) -> list[str]:
        return list(self.tops)

    def vals(self) -> list[Top | Function]:
        return list(self.tops.values())

    def update(self, name: str, value: Top | Function) -> None:
        self.tops[name] = value

    def to_proto(self) -> Any:
        names = {node: name for name, node in self.tops.items()}
        return _net_message(map(_layer_of, self.tops.values()), names)


class Layers:
    """Any attribute is a function that makes a layer of that type, and returns its tops."""

    def __getattr__(self, type_name: str) -> Callable[..., Any]:
        def make(*inputs: Top, **params: Any) -> Any:
            function = Function(type_name, inputs, params)
            return function.tops[0] if function.ntop == 1 else function.tops or function

        return make


class Parameters:
    """`params.Pooling.MAX` is `caffe_pb2.PoolingParameter.MAX`."""

    def __getattr__(self, type_name: str) -> Any:
        return getattr(caffe_pb2, f"{type_name}Parameter")


layers, params = Layers(), Parameters()
