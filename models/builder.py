"""What the zoo's nets are built of, and how they are written as prototxt."""

import textwrap
from dataclasses import dataclass, field

Value = bool | int | float | str | list["Value"] | dict[str, "Value"]
Fields = dict[str, Value]

ENUMS = {"backend", "code_type", "emit_type", "phase", "pool", "round_mode"}
MSRA: Fields = {"type": "msra"}
XAVIER: Fields = {"type": "xavier"}


def text(fields: Fields) -> str:
    def entry(name: str, value: Value) -> str:
        if isinstance(value, list):
            return " ".join(entry(name, each) for each in value)
        if isinstance(value, dict):
            return f"{name} {{ {text(value)} }}"
        if isinstance(value, str) and name not in ENUMS:
            return f'{name}: "{value}"'
        return f"{name}: {str(value).lower() if isinstance(value, bool) else value}"

    return " ".join(entry(name, value) for name, value in fields.items() if value != [])


def layer(name: str, kind: str, bottoms: list[str], tops: list[str], **settings: Value) -> str:
    head = text({"name": name, "type": kind, "bottom": [*bottoms], "top": [*tops]})
    if not settings:
        return f"layer {{ {head} }}\n"
    lines = [head, *(text({key: value}) for key, value in settings.items())]
    return "layer {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def without_defaults(fields: Fields) -> Fields:
    defaults = {"stride": 1, "pad": 0, "group": 1, "bias_term": True}
    return {name: value for name, value in fields.items() if defaults.get(name) != value}


@dataclass
class Net:
    """Each method that adds layers takes the name of a blob, and returns that of its result."""

    name: str
    about: str
    inputs: dict[str, list[int]]
    solver: Fields
    average_fraction: float = 0.9  # BatchNorm's.
    data: list[str] = field(default_factory=list)
    body: list[str] = field(default_factory=list)
    losses: list[str] = field(default_factory=list)
    predictions: list[str] = field(default_factory=list)

    def read_images(self, dataset: str, batches: tuple[int, int], **transform: Value) -> str:
        """From data/DATASET/train_lmdb and test_lmdb, with these two batch sizes."""
        for phase, batch in zip(("TRAIN", "TEST"), batches, strict=True):
            source = f"data/{dataset}/{phase.lower()}_lmdb"
            own = {key: transform[key] for key in transform if key != "mirror" or phase == "TRAIN"}
            database: Fields = {"source": source, "backend": "LMDB", "batch_size": batch}
            self.read("Data", phase, ["data", "label"], transform_param=own, data_param=database)
        return "data"

    def read_shuffled(
        self, dataset: str, batches: tuple[int, int], transform: Fields, augmentation: Fields
    ) -> None:
        """From the same databases. Training takes a new order in each epoch, and is augmented."""
        for phase, batch in zip(("TRAIN", "TEST"), batches, strict=True):
            source = f"data/{dataset}/{phase.lower()}_lmdb"
            own = transform | augmentation if phase == "TRAIN" else transform
            database: Fields = {"source": source, "batch_size": batch}
            database |= {"shuffle": True} if phase == "TRAIN" else {}
            self.read("Data", phase, ["data", "label"], transform_param=own, data_param=database)

    def read_arrays(self, batch: int) -> str:
        """From the HDF5 files that data/NAME/train.txt and test.txt list."""
        for phase in ("TRAIN", "TEST"):
            files: Fields = {"source": f"data/{self.name}/{phase.lower()}.txt", "batch_size": batch}
            self.read("HDF5Data", phase, [*self.inputs, "label"], hdf5_data_param=files)
        return "data"

    def read(self, kind: str, phase: str, tops: list[str], **settings: Value) -> None:
        self.data.append(layer("data", kind, [], tops, include={"phase": phase}, **settings))

    def add(self, name: str, kind: str, *bottoms: str, **settings: Value) -> str:
        self.body.append(layer(name, kind, [*bottoms], [name], **settings))
        return name

    def in_place(self, name: str, kind: str, x: str, **settings: Value) -> str:
        self.body.append(layer(name, kind, [x], [x], **settings))
        return x

    def conv(self, name: str, x: str, outputs: int, kernel: int, **more: Value) -> str:
        """By default it is padded to keep the size."""
        fields: Fields = {"num_output": outputs, "kernel_size": kernel, "pad": kernel // 2, **more}
        settings = without_defaults(fields) | {"weight_filler": MSRA}
        return self.add(name, "Convolution", x, convolution_param=settings)

    def relu(self, x: str, kind: str = "ReLU") -> str:
        return self.in_place(f"{x}/relu", kind, x)

    def conv_relu(self, name: str, x: str, outputs: int, kernel: int, **more: Value) -> str:
        return self.relu(self.conv(name, x, outputs, kernel, **more))

    def normalize(self, x: str) -> str:
        settings: Fields = {"moving_average_fraction": self.average_fraction}
        return self.in_place(f"{x}/norm", "BatchNorm", x, batch_norm_param=settings)

    def conv_norm(self, name: str, x: str, outputs: int, kernel: int, **more: Value) -> str:
        x = self.normalize(self.conv(name, x, outputs, kernel, bias_term=False, **more))
        return self.in_place(f"{x}/scale", "Scale", x, scale_param={"bias_term": True})

    def pool(self, name: str, x: str, kernel: int, stride: int, **more: Value) -> str:
        fields: Fields = {"pool": "MAX", "kernel_size": kernel, "stride": stride, **more}
        return self.add(name, "Pooling", x, pooling_param=without_defaults(fields))

    def mean(self, x: str) -> str:
        return self.add("mean", "Pooling", x, pooling_param={"pool": "AVE", "global_pooling": True})

    def dense(self, name: str, x: str, outputs: int, **more: Value) -> str:
        settings: Fields = {"num_output": outputs, **more, "weight_filler": XAVIER}
        return self.add(name, "InnerProduct", x, inner_product_param=settings)

    def dropout(self, x: str, ratio: float) -> str:
        return self.in_place(f"{x}/drop", "Dropout", x, dropout_param={"dropout_ratio": ratio})

    def classify(self, scores: str, axis: int = 1, **loss_param: Value) -> "Net":
        softmax: Fields = {} if axis == 1 else {"softmax_param": {"axis": axis}}
        accuracy: Fields = {} if axis == 1 else {"accuracy_param": {"axis": axis}}
        accuracy["include"] = {"phase": "TEST"}
        loss: Fields = {**softmax, "loss_param": loss_param} if loss_param else softmax
        self.losses += [
            layer("accuracy", "Accuracy", [scores, "label"], ["accuracy"], **accuracy),
            layer("loss", "SoftmaxWithLoss", [scores, "label"], ["loss"], **loss),
        ]
        self.predictions.append(layer("prob", "Softmax", [scores], ["prob"], **softmax))
        return self

    def files(self) -> dict[str, str]:
        about = " ".join(self.about.split()) + " Written by models/generate.py."
        head = "".join(f"# {line}\n" for line in textwrap.wrap(about, 98))
        head += text({"name": self.name}) + "\n"
        shapes: Fields = {"shape": [{"dim": [*dims]} for dims in self.inputs.values()]}
        inputs = layer("input", "Input", [], [*self.inputs], input_param=shapes)
        solver: Fields = {
            "net": f"models/{self.name}/train_val.prototxt",
            **self.solver,
            "snapshot_prefix": f"snapshots/{self.name}",
        }
        return {
            "train_val": "".join([head, *self.data, *self.body, *self.losses]),
            "deploy": "".join([head, inputs, *self.body, *self.predictions]),
            "solver": "# Written by models/generate.py. Run it from the folder that has models/.\n"
            + "".join(text({key: value}) + "\n" for key, value in solver.items()),
        }
