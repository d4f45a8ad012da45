"""Trains and runs a net of the layers in tests/plugins/, with crema or with Caffe itself.

`plugin_scenario.py CAFFE OPENCV` builds those same sources against Caffe 1.0 and its OpenCV 4.2,
which are installed in those folders, and records its answers in plugin_scenario.json.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from caffe.proto import caffe_pb2

SOURCES = Path(__file__).resolve().parent.parent / "plugins"
RECORDED = Path(__file__).with_suffix(".json")

TRANSFORM = "scale: 0.02 mean_value: [120, 130, 110]"
STRETCH = "stretch_param { sign: MINUS offset: [0.1, -0.2, 0.3, 0] }"
BODY = f"""\
layer {{ name: "conv" type: "Convolution" bottom: "data" top: "conv"
        convolution_param {{ num_output: 4 kernel_size: 3 }} }}
layer {{ name: "relu" type: "ReLU" bottom: "conv" top: "conv" }}
layer {{ name: "columns" type: "ColumnConvolution" bottom: "conv" top: "columns"
        convolution_param {{ num_output: 4 group: 2 kernel_size: 3
                            stride: 2 pad: 2 dilation: 2 }} }}
layer {{ name: "stretch" bottom: "columns" top: "columns" {STRETCH} type: "Stretch" }}
layer {{ name: "mish" type: "Mish" bottom: "columns" top: "mish" }}
layer {{ name: "sum" type: "Eltwise" bottom: "columns" bottom: "mish" top: "sum" }}
layer {{ name: "reverse" type: "Reverse" bottom: "sum" top: "reverse" }}
layer {{ name: "scores" type: "Projection" bottom: "reverse" top: "scores"
        inner_product_param {{ num_output: 3 weight_filler {{ type: "xavier" }} }} }}
"""
TRAIN = f"""\
layer {{ name: "data" type: "RecordData" top: "data" top: "label" transform_param {{ {TRANSFORM} }}
        data_param {{ source: "records" backend: LMDB batch_size: 4 }} }}
{BODY}\
layer {{ name: "loss" type: "SmoothedEntropy" bottom: "scores" bottom: "label" top: "loss" }}
"""
DEPLOY = f"""\
layer {{ name: "data" type: "MemoryData" top: "data" top: "label"
        transform_param {{ {TRANSFORM} crop_size: 8 }}
        memory_data_param {{ batch_size: 1 channels: 3 height: 8 width: 8 }} }}
{BODY}"""
SOLVER = """\
net: "train.prototxt" base_lr: 0.02 lr_policy: "fixed" momentum: 0.8 weight_decay: 0.01 iter_size: 2
max_iter: 10 test_iter: 2 test_interval: 5 snapshot_prefix: "fork" solver_mode: CPU
"""
SHAPES = {"conv": [(4, 3, 3, 3), (4,)], "columns": [(4, 2, 3, 3), (4,)], "scores": [(3, 36), (1,)]}
IMAGES = [f"{index}.ppm" for index in range(9)]
TRAINED = "fork_iter_10.caffemodel"


def write_files(folder, adapt=lambda text: text):
    rng = np.random.default_rng(0)
    for name in IMAGES:
        # Each pixel is 2 by 2, so that halving is exact in any library.
        pixels = rng.integers(0, 256, (8, 8, 3), np.uint8).repeat(2, 0).repeat(2, 1)
        (folder / name).write_bytes(b"P6 16 16 255\n" + pixels.tobytes())
    start = caffe_pb2.NetParameter()
    for name, shapes in SHAPES.items():
        layer = start.layer.add(name=name)
        for shape in shapes:
            layer.blobs.add(shape={"dim": shape}, data=rng.normal(0, 0.2, shape).ravel())
    (folder / "start.caffemodel").write_bytes(start.SerializeToString())
    for name, text in {"train": TRAIN, "deploy": DEPLOY, "solver": SOLVER}.items():
        (folder / f"{name}.prototxt").write_text(adapt(text))


def weights_in(path):
    net = caffe_pb2.NetParameter.FromString(path.read_bytes())
    return [value for layer in net.layer for blob in layer.blobs for value in blob.data]


def play(folder, trainer, programs, environment):
    """Returns the trained weights, the test losses, and the scores of three images."""

    def run(*command):
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-3000:]
        return done

    run(programs / "write_records", "lmdb", "records", *IMAGES)
    log = run(*trainer, "--solver=solver.prototxt", "--weights=start.caffemodel").stderr
    scores = run(programs / "classify_images", "deploy.prototxt", TRAINED, *IMAGES[:3]).stdout
    return {
        "weights": weights_in(folder / TRAINED),
        "losses": [float(loss) for loss in re.findall(r"Test net output #0: loss = (\S+)", log)],
        "scores": [float(score) for score in scores.split()],
    }


def lend_message(prefix, folder):
    """A built Caffe cannot learn a field. So stretch_param() reads it from python_param's text."""
    schema = 'syntax = "proto2"; package caffe;\n' + (SOURCES / "fork/stretch.proto").read_text()
    (folder / "stretch.proto").write_text(schema)
    subprocess.run([prefix / "bin/protoc", "--cpp_out=.", "stretch.proto"], cwd=folder, check=True)
    # As a template, it is compiled only once PythonParameter is complete.
    accessor = """template <class Self = LayerParameter> StretchParameter stretch_param() const {
        StretchParameter own;
        const Self* self = this;
        ::google::protobuf::TextFormat::ParseFromString(self->python_param().param_str(), &own);
        return own;
    }"""
    header = (prefix / "include/caffe/proto/caffe.pb.h").read_text()
    # conda-forge's package was generated by a later protoc than the library that it comes with.
    header = header.replace("AuxiliaryParse", "AuxillaryParse")
    header = header.replace("::PROTOBUF_NAMESPACE_ID::ConstStringParam", "const std::string&")
    place = "// @@protoc_insertion_point(class_scope:caffe.LayerParameter)"
    (folder / "caffe/proto").mkdir(parents=True)
    (folder / "caffe/proto/caffe.pb.h").write_text(
        '#include <google/protobuf/text_format.h>\n#include "stretch.pb.h"\n'
        + header.replace(place, accessor)
    )


def record(prefix, opencv, folder):
    lend_message(prefix, folder)
    includes = [folder, SOURCES / "fork/include", prefix / "include", opencv / "include/opencv4"]
    libraries = ["caffe", "glog", "protobuf", "boost_system", "boost_filesystem"]

    def build(output, *sources):
        command = ["c++", "-std=c++14", "-w", "-DCPU_ONLY", "-DUSE_OPENCV", *sources, "-o", output]
        command += [f"-I{path}" for path in includes] + [f"-l{name}" for name in libraries]
        command += [f"-L{prefix}/lib", "-l:libopencv_core.so.4.2", f"-Wl,-rpath,{prefix}/lib"]
        subprocess.run(command, cwd=folder, check=True)

    build("layers.so", "-shared", "-fPIC", "stretch.pb.cc", *SOURCES.glob("fork/layers/*.cc"))
    for program in ("classify_images", "write_records"):
        build(program, SOURCES / f"{program}.cc")
    lent = f'python_param {{ param_str: "{STRETCH[STRETCH.index("{") + 1 : -1]}" }}'
    write_files(folder, lambda text: text.replace(STRETCH, lent))
    environment = os.environ | {"LD_PRELOAD": str(folder / "layers.so")}
    answers = play(folder, [prefix / "bin/caffe", "train"], folder, environment)
    rounded = {
        name: [float(f"{value:.6g}") for value in values] for name, values in answers.items()
    }
    RECORDED.write_text(json.dumps(rounded) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        record(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve(), Path(scratch))
