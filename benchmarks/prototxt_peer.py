"""Runs a prepared prototxt in a rival framework, and prints the median seconds per step."""

import argparse
import itertools
import warnings
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

from peer_steps import RUNTIMES, THREADS, median_seconds
from prototext import Message, parse

Step = Callable[..., Tensor | tuple[Tensor, ...]]


def window(p: Message, axes: int, field: str, short: str, default: int) -> list[int]:
    if p.all(f"{short}_h"):
        return p.ints(f"{short}_h") + p.ints(f"{short}_w")
    values = p.ints(field) or [default]
    return values * axes if len(values) == 1 else values


def convolution(kind: str, p: Message, x: Tensor) -> nn.Module:
    axes, channels = x.dim() - 2, x.shape[1]
    outputs, groups = (
        (channels, channels)
        if kind == "ConvolutionDepthwise"
        else (int(p.one("num_output")), int(p.one("group", 1)))
    )
    return getattr(nn, f"{'ConvTranspose' if kind == 'Deconvolution' else 'Conv'}{axes}d")(
        channels,
        outputs,
        window(p, axes, "kernel_size", "kernel", 1),
        window(p, axes, "stride", "stride", 1),
        window(p, axes, "pad", "pad", 0),
        groups=groups,
        bias=p.one("bias_term") != "false",
        dilation=window(p, axes, "dilation", "dilation", 1),
    )


def pooling(p: Message, x: Tensor) -> nn.Module:
    axes, kind = x.dim() - 2, "Avg" if p.one("pool") == "AVE" else "Max"
    if p.one("global_pooling") == "true":
        return getattr(nn, f"Adaptive{kind}Pool{axes}d")(1)
    return getattr(nn, f"{kind}Pool{axes}d")(
        window(p, axes, "kernel_size", "kernel", 1),
        window(p, axes, "stride", "stride", 1),
        window(p, axes, "pad", "pad", 0),
        ceil_mode=p.one("ceil_mode") != "false" and p.one("round_mode") != "FLOOR",
    )


class Scale(nn.Module):
    def __init__(self, x: Tensor) -> None:
        super().__init__()
        shape = [x.shape[1]] + [1] * (x.dim() - 2)
        self.factor, self.bias = nn.Parameter(torch.ones(shape)), nn.Parameter(torch.zeros(shape))

    def forward(self, x: Tensor) -> Tensor:
        return torch.addcmul(self.bias, x, self.factor)


class Lstm(nn.LSTM):
    def forward(self, x: Tensor, cont: Tensor) -> Tensor:
        return super().forward(x)[0]


def translate(layer: Message, xs: list[Tensor], before: str, after: str) -> Step:
    """As a PyTorch user would write it: BatchNorm takes in its Scale, and ReLU works in place."""
    kind, x = layer.one("type"), xs[0]
    p = next((value for name, value in layer if name.endswith("_param")), Message())
    axis = int(p.one("axis", 1))

    def per_channel(gate: Tensor) -> Tensor:
        return gate.reshape(gate.shape[0], -1, 1, 1)

    def crop() -> Step:
        first = int(p.one("axis", 2))
        offsets = window(p, x.dim() - first, "offset", "offset", 0)
        cuts = (
            *[slice(None)] * first,
            *(slice(at, at + size) for at, size in zip(offsets, xs[1].shape[first:], strict=True)),
        )
        return lambda a, _: a[cuts]

    def power() -> Step:
        assert not p.all("power") and not p.all("shift"), "only a Power's scale is translated"
        scale = float(p.one("scale", 1))
        return lambda a: a * scale

    def reshape() -> Step:
        dims = [
            x.shape[index] if size == 0 else size
            for index, size in enumerate(p.part("shape").ints("dim"))
        ]
        return lambda a: a.reshape(dims)

    def slices() -> Step:
        edges = [0, *p.ints("slice_point"), x.shape[axis]]
        sizes = (
            [b - a for a, b in itertools.pairwise(edges)]
            if len(edges) > 2
            else x.shape[axis] // len(layer.all("top"))
        )
        return lambda a: a.split(sizes, axis)

    slope, owns_input = (
        float(p.one("negative_slope", 0)),
        before in ("Convolution", "BatchNorm", "Scale", "Eltwise", "Axpy"),
    )
    in_place = owns_input and layer.all("top") == layer.all("bottom")
    makers: dict[str, Callable[[], Step]] = {
        **dict.fromkeys(
            ["Convolution", "Deconvolution", "ConvolutionDepthwise", "DepthwiseConvolution"],
            lambda: convolution(kind, p, x),
        ),
        "Pooling": lambda: pooling(p, x),
        "BatchNorm": lambda: getattr(nn, f"BatchNorm{max(x.dim() - 2, 1)}d")(
            x.shape[1], affine=after == "Scale"
        ),
        "Scale": lambda: (
            (lambda a, b: a * per_channel(b))
            if len(xs) > 1
            else nn.Identity()
            if before == "BatchNorm"
            else Scale(x)
        ),
        "ReLU": lambda: nn.LeakyReLU(slope, in_place) if slope else nn.ReLU(in_place),
        "ReLU6": lambda: nn.ReLU6(in_place),
        "PReLU": lambda: nn.PReLU(x.shape[1]),
        "Power": power,
        "Sigmoid": nn.Sigmoid,
        "TanH": nn.Tanh,
        "LRN": lambda: nn.LocalResponseNorm(int(p.one("local_size", 5))),
        "Dropout": lambda: nn.Dropout(float(p.one("dropout_ratio", 0.5))),
        "InnerProduct": lambda: nn.Sequential(
            nn.Flatten(axis), nn.Linear(x.shape[axis:].numel(), int(p.one("num_output")))
        ),
        "Eltwise": lambda: (
            torch.mul if p.one("operation") == "PROD" else lambda a, *rest: sum(rest, a)
        ),
        "Axpy": lambda: lambda a, b, c: torch.addcmul(c, per_channel(a), b),
        "Concat": lambda: lambda *parts: torch.cat(parts, axis),
        "Split": lambda: lambda a: (a,) * len(layer.all("top")),
        "Slice": slices,
        "Crop": crop,
        "Reshape": reshape,
        "Flatten": lambda: nn.Flatten(axis),
        "Permute": lambda: lambda a: a.permute(p.ints("order")),
        "Softmax": lambda: nn.Softmax(axis),
        "Upsample": lambda: nn.Upsample(scale_factor=float(p.one("scale", 2))),
        "Embed": lambda: nn.Embedding(int(p.one("input_dim")), int(p.one("num_output"))),
        "LSTM": lambda: Lstm(x.shape[2], int(p.one("num_output"))),
        "Reduction": lambda: lambda a: a.mean(),
    }
    return makers[kind]()


class Model(nn.Module):
    def __init__(self, net: Message) -> None:
        super().__init__()
        layers = net.all("layer")
        indices = {layer.one("bottom") for layer in layers if layer.one("type") == "Embed"}
        self.inputs: dict[str, Tensor] = {}
        for layer in layers:
            if layer.one("type") == "DummyData":
                shape, name = (
                    layer.part("dummy_data_param").part("shape").ints("dim"),
                    layer.one("top"),
                )
                self.inputs[name] = (
                    torch.zeros(shape, dtype=torch.long) if name in indices else torch.rand(shape)
                )
        layers = [layer for layer in layers if layer.one("type") != "DummyData"]
        kinds = ["", *(layer.one("type") for layer in layers), ""]
        self.steps: list[tuple[Step, list[str], list[str]]] = []
        values = dict(self.inputs)
        with torch.no_grad():
            for index, layer in enumerate(layers):
                step = translate(
                    layer,
                    [values[each] for each in layer.all("bottom")],
                    kinds[index],
                    kinds[index + 2],
                )
                if isinstance(step, nn.Module):
                    self.add_module(f"step{index}", step.eval())
                self.steps.append((step, layer.all("bottom"), layer.all("top")))
                self.apply_step(index, values)
        self.last_reader = {
            name: index for index, (_, bottoms, _) in enumerate(self.steps) for name in bottoms
        }
        self.losses = [layer.one("top") for layer in layers if layer.all("loss_weight")]

    def apply_step(self, index: int, values: dict[str, Tensor]) -> None:
        step, bottoms, tops = self.steps[index]
        result = step(*(values[each] for each in bottoms))
        values.update(zip(tops, result if isinstance(result, tuple) else (result,), strict=True))

    def forward(self, *inputs: Tensor) -> Tensor:
        values = dict(zip(self.inputs, inputs, strict=True))
        for index, (_, bottoms, tops) in enumerate(self.steps):
            self.apply_step(index, values)
            for name in set(bottoms) - set(tops):
                if self.last_reader[name] == index:
                    del values[name]
        return sum((values[each] for each in self.losses[1:]), values[self.losses[0]])


def training(model: Model, channels_last: bool) -> Callable[[], object]:
    inputs = list(model.train().inputs.values())
    layout = {4: torch.channels_last, 5: torch.channels_last_3d}.get(inputs[0].dim())
    if channels_last and layout:
        inputs = [x.contiguous(memory_format=layout) for x in inputs]
        for weight in model.parameters():
            if weight.dim() == inputs[0].dim():
                weight.data = weight.data.contiguous(memory_format=layout)
    optimizer = torch.optim.SGD(
        model.parameters(), lr=1e-9, momentum=0.9, weight_decay=1e-4, fused=True
    )

    def step() -> None:
        optimizer.zero_grad()
        model(*inputs).backward()
        optimizer.step()

    return step


def inference(model: Model, runtime: str, int8: bool) -> Callable[[], object]:
    import onnx

    torch.onnx.export(
        model.eval(),
        tuple(model.inputs.values()),
        "peer.onnx",
        input_names=list(model.inputs),
        dynamo=False,
    )
    feed = {
        each.name: model.inputs[each.name].numpy() for each in onnx.load("peer.onnx").graph.input
    }
    if int8:
        from onnxruntime import quantization as q

        class OneBatch(q.CalibrationDataReader):
            batches = iter([feed])

            def get_next(self) -> dict[str, object] | None:
                return next(self.batches, None)

        q.quant_pre_process("peer.onnx", "peer.onnx", skip_symbolic_shape=True)
        q.quantize_static(
            "peer.onnx",
            "peer.onnx",
            OneBatch(),
            per_channel=True,
            activation_type=q.QuantType.QUInt8,
        )
    return RUNTIMES[runtime](Path("peer.onnx").read_bytes(), feed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "peer",
        choices=[
            "torch",
            "torch-nhwc",
            "onnxruntime",
            "openvino",
            "onnxruntime-int8",
            "openvino-int8",
        ],
    )
    parser.add_argument("net", type=Path)
    parser.add_argument("steps", type=int)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(THREADS)
    torch.set_flush_denormal(True)
    model, (name, _, variant) = Model(parse(args.net.read_text())), args.peer.partition("-")
    step = (
        training(model, variant == "nhwc")
        if name == "torch"
        else inference(model, name, variant == "int8")
    )
    print(median_seconds(step, args.steps))


if __name__ == "__main__":
    main()
