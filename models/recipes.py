"""The nets that two cores train in minutes, with their solvers."""

from builder import MSRA, Fields, Net, layer
from detectors import CLASSES, fashion_ssd
from nets import (
    IMAGENET_MEAN,
    IMAGENET_SCALE,
    mobilenet_v2_features,
    resnet20_features,
    resnet_features,
    schedule,
)

# The shapes of the batches that text_streams.py prepares.
CHARACTERS, STREAMS, STEPS, TEST_BATCHES = 128, 32, 64, 32


def short_schedule(kind: str, steps: int, rate: float, decay: float) -> Fields:
    """The rate rises for the first twentieth of the steps, and then falls along a cosine."""
    fields: Fields = {"type": kind, "max_iter": steps, "base_lr": rate, "lr_policy": "cosine"}
    fields |= {"warmup_iter": steps // 20, "momentum": 0.9, "weight_decay": decay}
    return fields | {"random_seed": 1, "display": 50, "average_loss": 50}


def tested(solver: Fields, times: int, batches: int) -> Fields:
    """The last test is of the last weights."""
    steps = solver["max_iter"]
    assert isinstance(steps, int) and steps % times == 0
    tests: Fields = {"test_interval": steps // times, "test_iter": batches}
    return solver | tests | {"test_initialization": False}


def fashion_mnist() -> Net:
    """The net of scripts/demo: two 3x3 convolutions with BatchNorm, then 128 hidden units."""
    solver = schedule(5000, 0.02, 0.0005, (1000, 100), random_seed=1)
    net = Net("fashion_mnist", str(fashion_mnist.__doc__), {"data": [1, 1, 28, 28]}, solver, 0.99)
    x = net.read_images("fashion_mnist", (64, 100), mean_value=73, scale=0.0111)
    for stage, width in enumerate((32, 64), 1):
        x = net.pool(f"pool{stage}", net.relu(net.conv_norm(f"conv{stage}", x, width, 3)), 2, 2)
    x = net.dropout(net.relu(net.dense("hidden", x, 128)), 0.25)
    return net.classify(net.dense("scores", x, 10))


def fashion_classifier(name: str, about: str | None, solver: Fields) -> Net:
    """In so few epochs a net hardly overfits, so the augmentation is mild."""
    net = Net(name, str(about), {"data": [1, 1, 28, 28]}, solver)
    usual: Fields = {"mean_value": 73, "scale": 0.0111}
    net.read_shuffled("fashion_mnist", (64, 100), usual, {"mirror": True, "max_shift": 1})
    return net


def fashion_resnet20() -> Net:
    """ResNet-20 (He et al., 2016) for Fashion-MNIST."""
    solver = tested(short_schedule("Nesterov", 12000, 0.1, 0.0005), 12, 100)
    net = fashion_classifier("fashion_resnet20", fashion_resnet20.__doc__, solver)
    return net.classify(net.dense("fc", resnet20_features(net), 10), label_smoothing=0.1)


def fashion_mobilenet_v2() -> Net:
    """MobileNetV2 (Sandler et al., 2018) for Fashion-MNIST, at half width. It has three strides of
    2 in place of five, so that its last maps are 4x4."""
    solver = tested(short_schedule("Nesterov", 6000, 0.1, 0.0003), 6, 100)
    net = fashion_classifier("fashion_mobilenet_v2", fashion_mobilenet_v2.__doc__, solver)
    stages = [(8, 1, 1), (16, 2, 2), (16, 3, 1), (32, 4, 2), (48, 3, 1), (80, 3, 2), (160, 1, 1)]
    features = mobilenet_v2_features(net, (16, 1), stages)
    return net.classify(net.dense("fc", features, 10), label_smoothing=0.1)


def fashion_unet() -> Net:
    """A small U-Net (Ronneberger et al., 2015), with padding and BatchNorm. It gives each pixel of
    a scene of models/fashion_scenes.py the class of its item, or 0 for the background."""
    solver = tested(short_schedule("AdamW", 2400, 0.004, 0.05), 6, 10)
    net = Net("fashion_unet", str(fashion_unet.__doc__), {"data": [1, 3, 64, 64]}, solver)
    for phase, batch in (("TRAIN", 16), ("TEST", 100)):
        files: Fields = {"source": f"data/fashion_masks/{phase.lower()}.txt", "batch_size": batch}
        files |= {"shuffle": True, "mirror": True} if phase == "TRAIN" else {}
        net.read(
            "DenseImageData",
            phase,
            ["data", "label"],
            transform_param={"mean_value": 70, "scale": 0.02},
            dense_image_data_param=files,
        )

    def pair(name: str, x: str, width: int) -> str:
        for letter in "ab":
            x = net.relu(net.conv_norm(name + letter, x, width, 3))
        return x

    x, skips = "data", []
    for level in range(3):
        skips.append(pair(f"down{level}", x, 16 << level))
        x = net.pool(f"pool{level}", skips[-1], 2, 2)
    x = pair("bottom", x, 128)
    for level in (2, 1, 0):
        doubling: Fields = {"num_output": 16 << level, "kernel_size": 2, "stride": 2}
        doubling |= {"bias_term": False, "weight_filler": MSRA}
        x = net.add(f"up{level}", "Deconvolution", x, convolution_param=doubling)
        x = pair(f"up{level}", net.add(f"join{level}", "Concat", skips[level], x), 16 << level)
    scores = net.conv("scores", x, CLASSES, 1)
    testing: Fields = {"phase": "TEST"}
    net.losses += [
        layer("overlap", "SegAccuracy", [scores, "label"], ["overlap"], include=testing),
        layer(
            "mean_iou",
            "Slice",
            ["overlap"],
            ["accuracy", "mean_recall", "mean_iou"],
            include=testing,
            slice_param={"axis": 3},
        ),
        layer("loss", "SoftmaxWithLoss", [scores, "label"], ["loss"]),
    ]
    net.predictions.append(layer("prob", "Softmax", [scores], ["prob"]))
    return net


def kjv_lstm() -> Net:
    """A character LSTM of 256 cells for the King James Bible, or for any text that
    models/text_streams.py has prepared. Its classes are the ASCII codes."""
    solver = short_schedule("AdamW", 3500, 0.01, 0.05) | {"clip_gradients": 1}
    inputs = {"data": [1, 1], "cont": [1, 1]}
    net = Net("kjv_lstm", str(kjv_lstm.__doc__), inputs, tested(solver, 10, TEST_BATCHES))
    table: Fields = {"input_dim": CHARACTERS, "num_output": 32, "bias_term": False}
    table["weight_filler"] = {"type": "gaussian", "std": 1}
    x = net.add("embed", "Embed", net.read_arrays(STEPS), embed_param=table)
    cells: Fields = {"num_output": 256, "weight_filler": {"type": "xavier"}}
    x = net.add("lstm", "LSTM", x, "cont", recurrent_param=cells)
    return net.classify(net.dense("scores", x, CHARACTERS, axis=2), axis=2)


def resnet18_finetune() -> Net:
    """ResNet-18, to be fine-tuned from ImageNet's weights as docs/training.md shows. Set the
    num_output of the layer "classifier" to your number of classes."""
    # timm's filters are large, with deviations of about 0.2, so the usual rates hardly move them.
    solver = short_schedule("AdamW", 300, 0.001, 0.01) | {"display": 10, "average_loss": 10}
    # With this path to the net, a copy of the folder trains its own net.
    solver |= {"net": "train_val.prototxt", "weights": "resnet18.caffemodel", "snapshot": 100}
    about = str(resnet18_finetune.__doc__)
    net = Net("resnet18_finetune", about, {"data": [1, 3, 224, 224]}, solver)
    usual: Fields = {"crop_size": 224, "mean_value": [*IMAGENET_MEAN], "scale": IMAGENET_SCALE}
    net.read_shuffled("finetune", (16, 16), usual, {"mirror": True})
    features = resnet_features(net, [2, 2, 2, 2], [3, 3], 1)
    # The new layer starts near zero, so that its first gradients do not upset the others.
    head: Fields = {"num_output": 2, "weight_filler": {"type": "gaussian", "std": 0.01}}
    faster: Fields = {"param": [{"lr_mult": 10}, {"lr_mult": 10}], "inner_product_param": head}
    return net.classify(net.add("classifier", "InnerProduct", features, **faster))


# Those that scripts/recipe runs.
RECIPES = [fashion_mnist, fashion_resnet20, fashion_mobilenet_v2, fashion_unet, fashion_ssd]
RECIPES += [kjv_lstm]
