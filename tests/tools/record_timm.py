"""Records timm's own logits for the probe image. It needs timm, and the network.

models/sources.json gets those of the published weights. timm_seeded.json, for the tests, gets
those of seeded weights, and the names and shapes to make them from.
"""

import json
import sys
import zlib
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
ZOO = HERE.parents[1] / "models"
SOURCES = {
    "resnet18": ("resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf"),
    "resnet50": ("resnet50.a1_in1k", "767268603ca0cb0bfe326fa87277f19c419566ef"),
    "mobilenet_v2": ("mobilenetv2_100.ra_in1k", "5afa12513b048c79b9147a5d210e9bdc50035481"),
    "vgg16": ("vgg16.tv_in1k", "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f"),
}
SEEDED = ["resnet18", "mobilenet_v2"]  # VGG-16 is too large for a quick test.


def seeded_tensors(shapes):
    def tensor(key, shape):
        values = np.random.RandomState(zlib.crc32(key.encode())).uniform(-1, 1, shape)
        if len(shape) > 1:
            return values * np.sqrt(4 / np.prod(shape[1:]))
        return values / 4 + key.endswith(("weight", "running_var"))

    return {key: tensor(key, shape).astype(np.float32) for key, shape in shapes.items()}


def write(path, nets):
    def entry(net, fields):
        lines = (f'    "{key}": {json.dumps(value)}' for key, value in fields.items())
        return f'  "{net}": {{\n' + ",\n".join(lines) + "\n  }"

    path.write_text("{\n" + ",\n".join(entry(*each) for each in nets.items()) + "\n}\n")


def main():
    import timm
    import torch

    sys.path.append(str(ZOO))
    from timm_weights import download, load_file, probe_image

    def logits(model, tensors):
        model.load_state_dict({key: torch.from_numpy(value) for key, value in tensors.items()})
        mean, std = (np.reshape(model.pretrained_cfg[key], (3, 1, 1)) for key in ("mean", "std"))
        image = torch.tensor((probe_image() / 255 - mean) / std, dtype=torch.float32)
        return [round(value, 4) for value in model.eval()(image[None])[0].tolist()]

    published, seeded = {}, {}
    for net, (name, revision) in SOURCES.items():
        model, repository = timm.create_model(name), f"timm/{name}"
        tensors = load_file(download(repository, "model.safetensors", revision))
        published[net] = {
            "repository": repository,
            "revision": revision,
            "license": model.pretrained_cfg["license"],
            "logits": logits(model, tensors),
        }
        if net in SEEDED:
            shapes = {key: value.shape for key, value in tensors.items() if value.ndim}
            seeded[net] = {"shapes": shapes, "logits": logits(model, seeded_tensors(shapes))}
    write(ZOO / "sources.json", published)
    write(HERE / "timm_seeded.json", seeded)


if __name__ == "__main__":
    main()
