"""The nets of well-known papers. Each one's docstring heads its files."""

from collections.abc import Callable

from builder import MSRA, Fields, Net, layer

# ImageNet's mean in blue, green and red, and about 1 / its deviation.
IMAGENET_MEAN = [103.53, 116.28, 123.675]
IMAGENET_SCALE = 0.017
IMAGENET_IMAGES = 1_281_167


def schedule(
    steps: int, rate: float, decay: float, tests: tuple[int, int], **more: object
) -> Fields:
    """`tests` has the steps between tests, and the batches of one."""
    fields = {"max_iter": steps, "base_lr": rate, "lr_policy": "poly", "power": 1, "momentum": 0.9}
    fields |= {"weight_decay": decay, "display": 100, "average_loss": 100}
    fields |= {"test_interval": tests[0], "test_iter": tests[1], "test_initialization": False}
    return fields | more  # type: ignore[return-value]


def imagenet(
    build: Callable[[], Net], rate: float, decay: float, side: int = 224, batch: int = 32
) -> Net:
    """Ninety epochs, with 256 images in a step."""
    epoch = IMAGENET_IMAGES // 256
    solver = schedule(
        90 * epoch, rate, decay, (epoch, 1000), iter_size=256 // batch, snapshot=epoch
    )
    net = Net(build.__name__, str(build.__doc__), {"data": [1, 3, side, side]}, solver)
    net.read_images(
        "imagenet",
        (batch, 50),
        crop_size=side,
        mirror=True,
        mean_value=[*IMAGENET_MEAN],
        scale=IMAGENET_SCALE,
    )
    return net


def lenet() -> Net:
    """LeNet-5 (LeCun et al., 1998) in its usual form: every map sees every earlier one, and it has
    ReLU, max pooling and a softmax."""
    solver = schedule(10000, 0.01, 0.0005, (1000, 100))
    net = Net("lenet", str(lenet.__doc__), {"data": [1, 1, 28, 28]}, solver)
    x = net.read_images("mnist", (64, 100), scale=1 / 256)
    x = net.pool("pool1", net.conv_relu("conv1", x, 6, 5), 2, 2)
    x = net.pool("pool2", net.conv_relu("conv2", x, 16, 5, pad=0), 2, 2)
    x = net.relu(net.dense("fc2", net.relu(net.dense("fc1", x, 120)), 84))
    return net.classify(net.dense("scores", x, 10))


def resnet20_features(net: Net) -> str:
    x = net.relu(net.conv_norm("conv1", "data", 16, 3))
    for stage, width in enumerate((16, 32, 64), 1):
        for block in range(3):
            name, stride = f"layer{stage}.{block}", 2 if stage > 1 and block == 0 else 1
            y = net.relu(net.conv_norm(f"{name}.conv1", x, width, 3, stride=stride))
            y = net.conv_norm(f"{name}.conv2", y, width, 3)
            if stride > 1:
                x = net.pool(f"{name}.skip", x, 1, 2, round_mode="FLOOR")
                zeros = net.add(f"{name}.zeros", "Power", x, power_param={"scale": 0})
                x = net.add(f"{name}.widened", "Concat", x, zeros)
            x = net.relu(net.add(name, "Eltwise", x, y))
    return net.mean(x)


def resnet20() -> Net:
    """ResNet-20 for CIFAR-10 (He et al., 2016). Its shortcuts have no weights: they skip every
    other pixel, and add channels of zeros."""
    solver = schedule(64000, 0.1, 0.0001, (1000, 100), lr_policy="multistep", gamma=0.1)
    del solver["power"]
    solver["stepvalue"] = [32000, 48000]
    net = Net("resnet20", str(resnet20.__doc__), {"data": [1, 3, 32, 32]}, solver)
    net.read_images("cifar10", (128, 100), mirror=True, mean_value=[114, 123, 125], scale=0.016)
    return net.classify(net.dense("fc", resnet20_features(net), 10))


def dense_head(net: Net, x: str) -> Net:
    for name in ("fc6", "fc7"):
        x = net.dropout(net.relu(net.dense(name, x, 4096)), 0.5)
    return net.classify(net.dense("fc8", x, 1000))


def local_response(net: Net, name: str, x: str, k: int) -> str:
    return net.add(name, "LRN", x, lrn_param={"local_size": 5, "alpha": 0.0005, "k": k})


def alexnet() -> Net:
    """AlexNet (Krizhevsky et al., 2012), with its two halves as groups."""
    net = imagenet(alexnet, 0.01, 0.0005, side=227, batch=256)
    x = net.conv_relu("conv1", "data", 96, 11, stride=4, pad=0)
    x = net.pool("pool1", local_response(net, "norm1", x, 2), 3, 2)
    x = net.conv_relu("conv2", x, 256, 5, group=2)
    x = net.pool("pool2", local_response(net, "norm2", x, 2), 3, 2)
    x = net.conv_relu("conv4", net.conv_relu("conv3", x, 384, 3), 384, 3, group=2)
    return dense_head(net, net.pool("pool5", net.conv_relu("conv5", x, 256, 3, group=2), 3, 2))


def vgg16() -> Net:
    """VGG-16, configuration D (Simonyan and Zisserman, 2015)."""
    net, x = imagenet(vgg16, 0.01, 0.0005), "data"
    for stage, (width, depth) in enumerate([(64, 2), (128, 2), (256, 3), (512, 3), (512, 3)], 1):
        for index in range(1, depth + 1):
            x = net.conv_relu(f"conv{stage}_{index}", x, width, 3)
        x = net.pool(f"pool{stage}", x, 2, 2)
    return dense_head(net, x)


# The widths of 1x1, 3x3 reduce, 3x3, 5x5 reduce, 5x5 and the pool's projection.
INCEPTIONS = {
    "3a": (64, 96, 128, 16, 32, 32),
    "3b": (128, 128, 192, 32, 96, 64),
    "4a": (192, 96, 208, 16, 48, 64),
    "4b": (160, 112, 224, 24, 64, 64),
    "4c": (128, 128, 256, 24, 64, 64),
    "4d": (112, 144, 288, 32, 64, 64),
    "4e": (256, 160, 320, 32, 128, 128),
    "5a": (256, 160, 320, 32, 128, 128),
    "5b": (384, 192, 384, 48, 128, 128),
}


def auxiliary_loss(net: Net, x: str) -> None:
    """Its layers are only in the training file."""
    start, name = len(net.body), f"{x}/aux"
    y = net.conv_relu(f"{name}/conv", net.pool(f"{name}/pool", x, 5, 3, pool="AVE"), 128, 1)
    y = net.dense(name, net.dropout(net.relu(net.dense(f"{name}/fc", y, 1024)), 0.7), 1000)
    loss = f"{name}/loss"
    net.body.append(layer(loss, "SoftmaxWithLoss", [y, "label"], [loss], loss_weight=0.3))
    net.losses += net.body[start:]
    del net.body[start:]


def googlenet() -> Net:
    """GoogLeNet (Szegedy et al., 2015). Training adds its two auxiliary classifiers."""
    net = imagenet(googlenet, 0.01, 0.0002)
    x = net.pool("pool1", net.conv_relu("conv1", "data", 64, 7, stride=2), 3, 2)
    x = net.conv_relu("conv2/reduce", local_response(net, "norm1", x, 1), 64, 1)
    x = net.pool("pool2", local_response(net, "norm2", net.conv_relu("conv2", x, 192, 3), 1), 3, 2)
    for stage, (one, before3, three, before5, five, pooled) in INCEPTIONS.items():
        name = f"inception{stage}"
        branches = [net.conv_relu(f"{name}/1x1", x, one, 1)]
        for kernel, narrow, wide in ((3, before3, three), (5, before5, five)):
            y = net.conv_relu(f"{name}/{kernel}x{kernel}_reduce", x, narrow, 1)
            branches.append(net.conv_relu(f"{name}/{kernel}x{kernel}", y, wide, kernel))
        y = net.pool(f"{name}/pool", x, 3, 1, pad=1)
        x = net.add(name, "Concat", *branches, net.conv_relu(f"{name}/pool_proj", y, pooled, 1))
        if stage in ("4a", "4d"):
            auxiliary_loss(net, x)
        if stage in ("3b", "4e"):
            x = net.pool(f"pool{stage[0]}", x, 3, 2)
    return net.classify(net.dense("fc", net.dropout(net.mean(x), 0.4), 1000))


def resnet_features(net: Net, depths: list[int], kernels: list[int], growth: int) -> str:
    """The layers have timm's names. A block's first 3x3 convolution has its stride."""
    x = net.relu(net.conv_norm("conv1", "data", 64, 7, stride=2))
    x = net.pool("pool1", x, 3, 2, pad=1, round_mode="FLOOR")
    for stage, depth in enumerate(depths, 1):
        for block in range(depth):
            name, width = f"layer{stage}.{block}", 32 << stage
            y, stride = x, 2 if stage > 1 and block == 0 else 1
            for index, kernel in enumerate(kernels, 1):
                is_last = index == len(kernels)
                outputs = growth * width if is_last else width
                step = stride if index == kernels.index(3) + 1 else 1
                y = net.conv_norm(f"{name}.conv{index}", y, outputs, kernel, stride=step)
                y = y if is_last else net.relu(y)
            if block == 0 and (stride > 1 or growth > 1):
                x = net.conv_norm(f"{name}.downsample", x, growth * width, 1, stride=stride)
            x = net.relu(net.add(name, "Eltwise", x, y))
    return net.mean(x)


def resnet18() -> Net:
    """ResNet-18 (He et al., 2016)."""
    net = imagenet(resnet18, 0.1, 0.0001)
    return net.classify(net.dense("fc", resnet_features(net, [2, 2, 2, 2], [3, 3], 1), 1000))


def resnet50() -> Net:
    """ResNet-50 (He et al., 2016), with the strides in the 3x3 convolutions, as is now usual."""
    net = imagenet(resnet50, 0.1, 0.0001)
    return net.classify(net.dense("fc", resnet_features(net, [3, 4, 6, 3], [1, 3, 1], 4), 1000))


def mobilenet_v1() -> Net:
    """MobileNet (Howard et al., 2017), at full width."""
    net, channels = imagenet(mobilenet_v1, 0.1, 0.00004), 32
    x = net.relu(net.conv_norm("conv0", "data", channels, 3, stride=2))
    for block, width in enumerate([64, 128, 128, 256, 256, *[512] * 6, 1024, 1024], 1):
        stride = 2 if width > channels and block > 1 else 1
        x = net.conv_norm(f"conv{block}/depthwise", x, channels, 3, stride=stride, group=channels)
        x, channels = net.relu(net.conv_norm(f"conv{block}", net.relu(x), width, 1)), width
    return net.classify(net.dense("fc", net.mean(x), 1000))


def mobilenet_v2_features(
    net: Net, stem: tuple[int, int], stages: list[tuple[int, int, int]]
) -> str:
    """The stem has a width and a stride. Each stage has a width, a depth and a stride."""
    channels, stride = stem
    x = net.relu(net.conv_norm("conv0", "data", channels, 3, stride=stride), "ReLU6")
    for stage, (width, depth, first_stride) in enumerate(stages, 1):
        for block in range(depth):
            name, y, wide = f"block{stage}.{block}", x, channels
            if stage > 1:
                wide *= 6
                y = net.relu(net.conv_norm(f"{name}/expand", y, wide, 1), "ReLU6")
            stride = 1 if block else first_stride
            y = net.conv_norm(f"{name}/depthwise", y, wide, 3, stride=stride, group=wide)
            y = net.conv_norm(f"{name}/project", net.relu(y, "ReLU6"), width, 1)
            x, channels = net.add(name, "Eltwise", x, y) if block else y, width
    x = net.relu(net.conv_norm("conv8", x, 1280, 1), "ReLU6")
    return net.dropout(net.mean(x), 0.2)


def mobilenet_v2() -> Net:
    """MobileNetV2 (Sandler et al., 2018), at full width."""
    net = imagenet(mobilenet_v2, 0.05, 0.00004)
    stages = [(16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)]
    return net.classify(net.dense("fc", mobilenet_v2_features(net, (32, 2), stages), 1000))


def squeezenet() -> Net:
    """SqueezeNet (Iandola et al., 2016), as in the paper, which is also called v1.0."""
    net = imagenet(squeezenet, 0.02, 0.0002, side=227)
    x = net.pool("pool1", net.conv_relu("conv1", "data", 96, 7, stride=2, pad=0), 3, 2)
    for fire in range(2, 10):
        name, width = f"fire{fire}", 16 * (fire // 2)
        y = net.conv_relu(f"{name}/squeeze", x, width, 1)
        halves = [net.conv_relu(f"{name}/expand{k}x{k}", y, 4 * width, k) for k in (1, 3)]
        x = net.add(name, "Concat", *halves)
        if fire in (4, 8):
            x = net.pool(f"pool{fire}", x, 3, 2)
    x = net.mean(net.conv_relu("conv10", net.dropout(x, 0.5), 1000, 1))
    return net.classify(net.add("scores", "Flatten", x))


def unet3d() -> Net:
    """3D U-Net (Cicek et al., 2016), for three classes. A side of 8n + 4 voxels, from 92 up, gives
    the labels of the middle 8n - 84."""
    solver = schedule(70000, 0.001, 0.0005, (1000, 10), momentum=0.99, snapshot=1000)
    net = Net("unet3d", str(unet3d.__doc__), {"data": [1, 3, 116, 132, 132]}, solver)

    def pair(name: str, x: str, *widths: int) -> str:
        for letter, width in zip("ab", widths, strict=True):
            x = net.normalize(net.conv(name + letter, x, width, 3, pad=0, bias_term=False))
            x = net.relu(net.in_place(f"{x}/bias", "Bias", x))
        return x

    x, skips = net.read_arrays(1), []
    for level in range(3):
        skips.append(pair(f"down{level}", x, 32 << level, 64 << level))
        x = net.pool(f"pool{level}", skips[-1], 2, 2)
    x = pair("bottom", x, 256, 512)
    for level in (2, 1, 0):
        doubling: Fields = {"num_output": 128 << level, "kernel_size": 2, "stride": 2}
        doubling |= {"bias_term": False, "weight_filler": MSRA}
        x = net.add(f"up{level}", "Deconvolution", x, convolution_param=doubling)
        margin = (40, 16, 4)[level]
        skip = net.add(f"crop{level}", "Crop", skips[level], x, crop_param={"offset": margin})
        x = pair(f"up{level}", net.add(f"join{level}", "Concat", skip, x), 64 << level, 64 << level)
    return net.classify(net.conv("scores", x, 3, 1))


def char_lstm() -> Net:
    """The character LSTM of Graves (2013) for the Penn Treebank: 49 characters and 1,000 cells. It
    has no peepholes, and an Embed layer in place of one-hot inputs. A row of its data is one step
    of every stream."""
    solver = schedule(50000, 0.002, 0, (1000, 10), type="Adam", clip_gradients=5, snapshot=1000)
    net = Net("char_lstm", str(char_lstm.__doc__), {"data": [1, 1], "cont": [1, 1]}, solver)
    table: Fields = {"input_dim": 49, "num_output": 49, "bias_term": False, "weight_filler": MSRA}
    x = net.add("embed", "Embed", net.read_arrays(100), embed_param=table)
    cells: Fields = {"num_output": 1000, "weight_filler": {"type": "xavier"}}
    x = net.add("lstm", "LSTM", x, "cont", recurrent_param=cells)
    return net.classify(net.dense("scores", x, 49, axis=2), axis=2)


NETS = [lenet, resnet20, alexnet, vgg16, googlenet, resnet18, resnet50, mobilenet_v1, mobilenet_v2]
NETS += [squeezenet, unet3d, char_lstm]
