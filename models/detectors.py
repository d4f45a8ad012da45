"""The zoo's detectors."""

from builder import Fields, Net, layer

CLASSES = 11  # With the background.


def read_scenes(net: Net, side: int) -> str:
    """Training crops keep at least one object whole."""
    folder = "data/fashion_scenes"
    resize: Fields = {"height": side, "width": side}
    usual: Fields = {"mean_value": 70, "scale": 0.02, "resize_param": resize}
    changes: Fields = {"brightness_prob": 0.5, "brightness_delta": 20}
    changes |= {"contrast_prob": 0.5, "contrast_lower": 0.8, "contrast_upper": 1.2}
    augmented: Fields = {"mirror": True, "distort_param": changes}
    augmented |= {"expand_param": {"prob": 0.3, "max_expand_ratio": 1.25}}
    augmented |= {"emit_constraint": {"emit_type": "CENTER"}}
    crops: Fields = {
        "sampler": {"min_scale": 0.8, "min_aspect_ratio": 0.9, "max_aspect_ratio": 1.1},
        "sample_constraint": {"min_object_coverage": 0.99},
        "max_sample": 1,
    }
    for phase, batch in (("TRAIN", 32), ("TEST", 50)):
        training = phase == "TRAIN"
        database: Fields = {"source": f"{folder}/{phase.lower()}_lmdb", "batch_size": batch}
        net.read(
            "AnnotatedData",
            phase,
            ["data", "label"],
            transform_param=usual | augmented if training else usual,
            data_param=database | {"backend": "LMDB"},
            annotated_data_param={
                "batch_sampler": [{"max_sample": 1}, crops] if training else [],
                "label_map_file": f"{folder}/labelmap.prototxt",
            },
        )
    return "data"


def add_heads(net: Net, maps: dict[str, tuple[int, int]]) -> list[str]:
    """Each map has the least and most size of its four priors. Returns SSD's three blobs."""
    for x, (least, most) in maps.items():
        for kind, values in (("loc", 4), ("conf", CLASSES)):
            small: Fields = {"type": "gaussian", "std": 0.01}
            conv: Fields = {"num_output": 4 * values, "kernel_size": 3, "pad": 1}
            y = net.add(
                f"{x}_{kind}", "Convolution", x, convolution_param=conv | {"weight_filler": small}
            )
            net.add(
                f"{y}_flat",
                "Flatten",
                net.add(f"{y}_last", "Permute", y, permute_param={"order": [0, 2, 3, 1]}),
            )
        priors: Fields = {"min_size": least, "max_size": most, "aspect_ratio": 2.5}
        priors["variance"] = [0.1, 0.1, 0.2, 0.2]
        net.add(f"{x}_priors", "PriorBox", x, "data", prior_box_param=priors)
    return [
        net.add("loc", "Concat", *(f"{x}_loc_flat" for x in maps)),
        net.add("conf", "Concat", *(f"{x}_conf_flat" for x in maps)),
        net.add("priors", "Concat", *(f"{x}_priors" for x in maps), concat_param={"axis": 2}),
    ]


def detection_layers(loc: str, conf: str, priors: str, **rule: Fields) -> list[str]:
    output: Fields = {"num_classes": CLASSES, "code_type": "CENTER_SIZE", "keep_top_k": 50}
    output |= {"confidence_threshold": 0.01, "nms_param": {"nms_threshold": 0.45, "top_k": 100}}
    steps: list[tuple[str, str, list[str], Fields]] = [
        ("logits", "Reshape", [conf], {"reshape_param": {"shape": {"dim": [0, -1, CLASSES]}}}),
        ("scores", "Softmax", ["logits"], {"softmax_param": {"axis": 2}}),
        (
            "detection_out",
            "DetectionOutput",
            [loc, "scores", priors],
            {"detection_output_param": output},
        ),
    ]
    return [layer(name, kind, bottoms, [name], **rule, **own) for name, kind, bottoms, own in steps]


def fashion_ssd() -> Net:
    """A small SSD (Liu et al., 2016) for the scenes of models/fashion_scenes.py: seven
    convolutions, with heads at strides 8 and 16."""
    solver: Fields = {"type": "AdamW", "max_iter": 1500, "base_lr": 0.003, "lr_policy": "cosine"}
    solver |= {"warmup_iter": 50, "momentum": 0.9, "weight_decay": 0.01, "random_seed": 1}
    solver |= {"display": 100, "average_loss": 100, "test_interval": 500, "test_iter": 20}
    solver |= {"test_initialization": False, "eval_type": "detection", "ap_version": "MaxIntegral"}
    net = Net("fashion_ssd", str(fashion_ssd.__doc__), {"data": [1, 3, 96, 96]}, solver)
    x = net.relu(net.conv_norm("conv1", read_scenes(net, 96), 24, 3, stride=2))
    for stage, width in ((2, 48), (3, 96), (4, 128)):
        x = net.relu(net.conv_norm(f"conv{stage}a", x, width, 3, stride=2))
        x = net.relu(net.conv_norm(f"conv{stage}b", x, width, 3))
    blobs = add_heads(net, {"conv3b": (20, 40), "conv4b": (34, 66)})

    training: Fields = {"phase": "TRAIN"}
    testing: Fields = {"phase": "TEST"}
    loss: Fields = {"num_classes": CLASSES, "code_type": "CENTER_SIZE"}
    judged: Fields = {"include": testing, "detection_evaluate_param": {"num_classes": CLASSES}}
    net.losses += [
        layer(
            "loss",
            "MultiBoxLoss",
            [*blobs, "label"],
            ["loss"],
            include=training,
            multibox_loss_param=loss,
        ),
        *detection_layers(*blobs, include=testing),
        layer(
            "detection_eval",
            "DetectionEvaluate",
            ["detection_out", "label"],
            ["detection_eval"],
            **judged,
        ),
    ]
    net.predictions += detection_layers(*blobs)
    return net
