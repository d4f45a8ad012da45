"""Pictures of a NetParameter, with a node for each layer and each blob. Graphviz lays them out."""

import importlib
import os
import re
import subprocess
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

from caffe.proto import caffe_pb2

LAYER_STYLE_DEFAULT = {"shape": "record", "fillcolor": "#6495ED", "style": "filled"}
NEURON_LAYER_STYLE = {"shape": "record", "fillcolor": "#90EE90", "style": "filled"}
BLOB_STYLE = {"shape": "octagon", "fillcolor": "#E0E0E0", "style": "filled"}

_COLOURS = {
    "Convolution": "#FF5050",
    "Deconvolution": "#FF5050",
    "Pooling": "#FF9900",
    "InnerProduct": "#CC33FF",
}
# The layers that have weights and a bias, and the block with their settings.
_LEARNING = {
    "Convolution": "convolution_param",
    "Deconvolution": "convolution_param",
    "InnerProduct": "inner_product_param",
}
_RANKDIRS = "TB", "BT", "LR", "RL"
# Node names and attributes are in Graphviz's syntax, with their quotes.
_Nodes = dict[str, dict[str, str]]
_Edges = list[tuple[str, str, str]]


def _escaped(text: str | bytes) -> str:
    """Escapes the text, so that Graphviz shows it literally, even in a record's label."""
    if isinstance(text, bytes):  # A name that is not UTF-8.
        text = text.decode(errors="replace")
    return re.sub(r'[\\"{}|<>]', r"\\\g<0>", re.sub(r"[\0-\x1f]", " ", text).replace("&", "&amp;"))


def get_pooling_types_dict() -> dict[int, str]:
    return {number: name for name, number in caffe_pb2.PoolingParameter.PoolMethod.items()}


def choose_color_by_layertype(layertype: str) -> str:
    return _COLOURS.get(layertype, LAYER_STYLE_DEFAULT["fillcolor"])


def get_edge_label(layer: Any) -> str:
    """Returns the label for the edges to a layer's tops: its batch size or number of outputs."""
    if layer.type == "Data":
        return f"Batch {layer.data_param.batch_size}"
    if layer.type in _LEARNING:
        return str(getattr(layer, _LEARNING[layer.type]).num_output)
    return '""'


def get_layer_lr_mult(layer: Any) -> tuple[float, float]:
    """The lr_mult of the weights, and that of the bias."""
    if layer.type not in _LEARNING or len(layer.param) > 2:
        raise ValueError(f'layer "{layer.name}" does not have just weights and a bias')
    weights, bias, *_ = [param.lr_mult for param in layer.param] + [1.0, 1.0]
    return weights, bias


def _window_lines(settings: Any) -> Iterator[str]:
    for title, field, stem, default in (
        ("kernel size", "kernel_size", "kernel", 1),
        ("stride", "stride", "stride", 1),
        ("pad", "pad", "pad", 0),
    ):
        if settings.HasField(f"{stem}_h") or settings.HasField(f"{stem}_w"):
            sizes = [getattr(settings, f"{stem}_{axis}") for axis in "hw"]
        else:
            given = getattr(settings, field)
            sizes = [given] if isinstance(given, int) else list(given) or [default]
        yield f"{title}: {'x'.join(map(str, sizes))}"


def get_layer_label(layer: Any, rankdir: str, display_lrm: bool = False) -> str:
    """Returns a quoted label, of one line in a vertical graph and several in a horizontal one."""
    lines = [_escaped(layer.name), f"({_escaped(layer.type)})"]
    if layer.type == "Pooling":
        lines[1] = f"(Pooling {get_pooling_types_dict()[layer.pooling_param.pool]})"
        lines += _window_lines(layer.pooling_param)
    elif layer.type in ("Convolution", "Deconvolution"):
        lines += _window_lines(layer.convolution_param)
    if display_lrm and layer.type in _LEARNING and any(rates := get_layer_lr_mult(layer)):
        lines.append("lr mult: {:.1f}, {:.1f}".format(*rates))
    return '"' + (" " if rankdir in ("TB", "BT") else r"\n").join(lines) + '"'


def _is_in(phase: int | None, layer: Any) -> bool:
    """Whether the layer is in that phase, at any level or stage."""
    if phase is None:
        return True
    if layer.include and layer.exclude:
        raise ValueError(f'layer "{layer.name}": exclude cannot stand beside include')
    if layer.include:
        return any(rule.phase == phase or not rule.HasField("phase") for rule in layer.include)
    return caffe_pb2.NetStateRule(phase=phase) not in layer.exclude


def _node(label: str, style: Mapping[str, str]) -> dict[str, str]:
    return {"label": label} | {key: f'"{value}"' for key, value in style.items()}


def _graph(
    net: Any, rankdir: str, label_edges: bool, phase: int | None, display_lrm: bool
) -> tuple[_Nodes, _Edges]:
    if rankdir not in _RANKDIRS:
        raise ValueError(f'rankdir must be one of {", ".join(_RANKDIRS)}, not "{rankdir}"')
    if net.layers:
        warnings.warn("the old `layers` are not drawn; use upgrade_net_proto_text", stacklevel=3)
    nodes: _Nodes = {}
    edges: _Edges = []

    def add_blob(name: str, style: Mapping[str, str]) -> str:
        label = f'"{_escaped(name)}"'
        nodes[label] = _node(label, style)
        return label

    for layer in net.layer:
        if not _is_in(phase, layer):
            continue
        label = get_layer_label(layer, rankdir, display_lrm)
        style = LAYER_STYLE_DEFAULT | {"fillcolor": choose_color_by_layertype(layer.type)}
        is_in_place = len(layer.top) == 1 and layer.top == layer.bottom
        nodes[label] = _node(label, NEURON_LAYER_STYLE if is_in_place else style)
        size = get_edge_label(layer).strip('"') if label_edges else ""
        # A blob that no later layer reads keeps Graphviz's plain style.
        edges += [(add_blob(name, BLOB_STYLE), label, '""') for name in layer.bottom]
        edges += [(label, add_blob(name, {}), f'"{size}"') for name in layer.top]
    return nodes, edges


def _title(net: Any) -> str:
    return f'"{_escaped(net.name or "Net")}"'


def get_pydot_graph(
    caffe_net: Any,
    rankdir: str,
    label_edges: bool = True,
    phase: int | None = None,
    display_lrm: bool = False,
) -> Any:
    """Returns a pydot.Dot, for scripts that change the graph. Nothing else here needs pydot."""
    try:
        pydot = importlib.import_module("pydot")
    except ImportError as error:
        raise ImportError("get_pydot_graph needs pydot: pip install pydot") from error
    nodes, edges = _graph(caffe_net, rankdir, label_edges, phase, display_lrm)
    graph = pydot.Dot(_title(caffe_net), graph_type="digraph", rankdir=rankdir)
    for name, attributes in nodes.items():
        graph.add_node(pydot.Node(name, **attributes))
    for tail, head, label in edges:
        graph.add_edge(pydot.Edge(tail, head, label=label))
    return graph


def draw_net(
    caffe_net: Any,
    rankdir: str,
    ext: str = "png",
    phase: int | None = None,
    display_lrm: bool = False,
) -> bytes:
    """Returns the picture in any format of Graphviz's `dot`, or for "raw" the graph's source."""
    nodes, edges = _graph(caffe_net, rankdir, True, phase, display_lrm)
    lines = [f"digraph {_title(caffe_net)} {{", f"rankdir={rankdir};"]
    for name, attributes in nodes.items():
        lines.append(f"{name} [{', '.join(map('='.join, attributes.items()))}];")
    lines += [f"{tail} -> {head} [label={label}];" for tail, head, label in edges]
    text = "\n".join([*lines, "}\n"]).encode()
    if ext == "raw":
        return text
    try:
        done = subprocess.run(["dot", f"-T{ext}"], input=text, capture_output=True, check=False)
    except FileNotFoundError:
        raise FileNotFoundError("drawing needs Graphviz's `dot` on the PATH") from None
    if done.returncode != 0:
        raise ValueError(f"Graphviz: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def draw_net_to_file(
    caffe_net: Any,
    filename: str | os.PathLike[str],
    rankdir: str = "LR",
    phase: int | None = None,
    display_lrm: bool = False,
) -> None:
    """Writes the picture, in the format that the file's extension names."""
    extension = os.path.splitext(filename)[1][1:]
    if not extension:
        raise ValueError(f"{filename}: has no extension, such as .png, to name its format")
    picture = draw_net(caffe_net, rankdir, extension.lower(), phase, display_lrm)
    with open(filename, "wb") as file:
        file.write(picture)
