"""Turns timm's ImageNet weights into the zoo's, and checks them against timm's own logits."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import load_file

from nets import IMAGENET_MEAN, IMAGENET_SCALE

Array = NDArray[np.float32]
Tensors = dict[str, Array]
Layers = Iterator[tuple[str, list[Array]]]

HERE = Path(__file__).resolve().parent
DEVIATIONS = np.array([0.229, 0.224, 0.225])  # Of red, green and blue, from 0 to 1.
LABELS_FROM = "microsoft/resnet-50"  # timm's own files do not name the classes.
TOLERANCE = 0.002  # Of any one logit.


class FetchError(Exception):
    pass


def varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number: int, payload: bytes) -> bytes:
    return varint(number << 3 | 2) + varint(len(payload)) + payload


def layer_message(name: str, blobs: list[Array]) -> bytes:
    """A NetParameter's `layer`, with a name and blobs, each of which has a shape and data."""
    message = field(1, name.encode())
    for blob in blobs:
        shape = field(1, b"".join(map(varint, blob.shape)))
        message += field(7, field(7, shape) + field(5, blob.astype("<f4").tobytes()))
    return field(100, message)


def convolutions(tensors: Tensors) -> list[str]:
    return [key.removesuffix(".weight") for key, tensor in tensors.items() if tensor.ndim == 4]


def filters(tensors: Tensors, conv: str) -> Array:
    """Those that read the image are changed to suit the zoo's images, which are blue, green and
    red, with one scale for all three."""
    weight = tensors[f"{conv}.weight"]
    if weight.shape[1] != 3:
        return weight
    scaled: Array = weight / (255 * IMAGENET_SCALE * DEVIATIONS[:, None, None])
    return scaled[:, ::-1]


def conv_norm(tensors: Tensors, name: str, conv: str, norm: str) -> Layers:
    statistics = [tensors[f"{norm}.running_mean"], tensors[f"{norm}.running_var"]]
    yield name, [filters(tensors, conv)]
    yield f"{name}/norm", [*statistics, np.ones(1, np.float32)]
    yield f"{name}/scale", [tensors[f"{norm}.weight"], tensors[f"{norm}.bias"]]


def dense(tensors: Tensors, name: str, source: str) -> Layers:
    """timm has some of these as convolutions that cover their whole input."""
    bias = tensors[f"{source}.bias"]
    yield name, [tensors[f"{source}.weight"].reshape(len(bias), -1), bias]


def resnet(tensors: Tensors) -> Layers:
    for conv in convolutions(tensors):
        norm = re.sub(r"conv(\d)$", r"bn\1", conv).replace("downsample.0", "downsample.1")
        yield from conv_norm(tensors, conv.replace("downsample.0", "downsample"), conv, norm)
    yield from dense(tensors, "fc", "fc")


def mobilenet_v2(tensors: Tensors) -> Layers:
    yield from conv_norm(tensors, "conv0", "conv_stem", "bn1")
    for conv in convolutions(tensors):
        if found := re.fullmatch(r"blocks\.(\d)\.(\d)\.conv_dw", conv):
            source, name = f"blocks.{found[1]}.{found[2]}", f"block{int(found[1]) + 1}.{found[2]}"
            parts = {"expand": "conv_pw", "depthwise": "conv_dw", "project": "conv_pwl"}
            if found[1] == "0":
                parts = {"depthwise": "conv_dw", "project": "conv_pw"}
            for index, (part, theirs) in enumerate(parts.items(), 1):
                norm = f"{source}.bn{index}"
                yield from conv_norm(tensors, f"{name}/{part}", f"{source}.{theirs}", norm)
    yield from conv_norm(tensors, "conv8", "conv_head", "bn2")
    yield from dense(tensors, "fc", "classifier")


def vgg16(tensors: Tensors) -> Layers:
    """timm numbers the convolutions, ReLUs and poolings in one sequence."""
    position = 0
    for stage, depth in enumerate((2, 2, 3, 3, 3), 1):
        for index in range(1, depth + 1):
            conv = f"features.{position}"
            yield f"conv{stage}_{index}", [filters(tensors, conv), tensors[f"{conv}.bias"]]
            position += 2
        position += 1
    yield from dense(tensors, "fc6", "pre_logits.fc1")
    yield from dense(tensors, "fc7", "pre_logits.fc2")
    yield from dense(tensors, "fc8", "head.fc")


# Each net's layers, and its blob of logits.
CONVERTERS: dict[str, tuple[Callable[[Tensors], Layers], str]] = {
    "resnet18": (resnet, "fc"),
    "resnet50": (resnet, "fc"),
    "mobilenet_v2": (mobilenet_v2, "fc"),
    "vgg16": (vgg16, "fc8"),
}


def probe_image() -> NDArray[np.int64]:
    """Red, green and blue from 0 to 255, with random squares of three sizes. NumPy keeps the
    numbers of RandomState the same in every release."""
    random = np.random.RandomState(0)
    grids = [random.randint(86, size=(3, 224 // side, 224 // side)) for side in (1, 7, 32)]
    squares = [grid.repeat(224 // len(grid[0]), 1).repeat(224 // len(grid[0]), 2) for grid in grids]
    image: NDArray[np.int64] = np.sum(squares, axis=0)
    return image


def find_crema() -> str | None:
    """$CREMA, or else the command of this checkout, of this installed tree or on the PATH."""
    if named := os.environ.get("CREMA"):
        return named
    places = [f"{HERE}/../build/crema", f"{HERE}/../../../bin/crema", "crema"]
    return next(filter(None, map(shutil.which, places)), None)


def logits(crema: str, net: str, weights: Path) -> Array:
    blob = CONVERTERS[net][1]
    image = (probe_image()[::-1] - np.reshape(IMAGENET_MEAN, (3, 1, 1))) * IMAGENET_SCALE
    with tempfile.TemporaryDirectory() as scratch:
        given, taken = Path(scratch, "image.npy"), Path(scratch, "logits.npz")
        np.save(given, image[None])
        command = [crema, "run", f"--model={HERE / net}/deploy.prototxt", f"--weights={weights}"]
        command += [f"--input=data={given}", f"--blobs={blob}", f"--output={taken}"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            cause = done.stderr.strip().rpartition("\n")[2]
            raise FetchError(f"{net}: crema cannot run the converted weights: {cause}")
        with np.load(taken) as blobs:
            result: Array = blobs[blob][0]
        return result


def download(repository: str, name: str, revision: str = "main") -> str:
    try:
        return str(hf_hub_download(repository, name, revision=revision))
    except Exception as error:  # The kinds depend on the library's release and its HTTP client.
        raise FetchError(f"cannot download {name} from {repository}: {error}") from error


def write_weights(net: str, output: Path, crema: str | None) -> None:
    """The file appears only once it has passed the check, which needs a `crema` to run."""
    source = json.loads((HERE / "sources.json").read_bytes())[net]
    if not output.parent.is_dir():
        raise FetchError(f"{output}: there is no folder {output.parent}")
    tensors = load_file(download(source["repository"], "model.safetensors", source["revision"]))
    # A pipe or a device is written to, and a file is replaced.
    is_stream = output.exists() and not output.is_file()
    target = output if is_stream else output.resolve()
    with tempfile.TemporaryDirectory(".tmp", ".crema-", None if is_stream else target.parent) as at:
        draft = Path(at, "weights.caffemodel")
        with draft.open("wb") as file:
            file.writelines(layer_message(*each) for each in CONVERTERS[net][0](tensors))
        if crema:
            error = np.abs(logits(crema, net, draft) - source["logits"]).max()
            if not error <= TOLERANCE:
                raise FetchError(
                    f"{net}: a logit is {error:.3g} from that of {source['repository']}, and "
                    f"the most allowed is {TOLERANCE}, so {output} was not written"
                )
            print(f"The logits are within {error:.1g} of those of {source['repository']}")
        if is_stream:
            target.write_bytes(draft.read_bytes())
        else:
            draft.replace(target)
    print(f"Wrote {output}")


def write_labels(output: Path) -> None:
    names = json.loads(Path(download(LABELS_FROM, "config.json")).read_bytes())["id2label"]
    output.write_text("".join(names[str(index)] + "\n" for index in range(1000)), encoding="utf-8")
    print(f"Wrote {output}")
