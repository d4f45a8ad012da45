"""An installed tree that has been moved: the manual's programs, the examples and the old names."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np

from manual import ManualTest
from project import NET, idx

BUILD = Path(os.environ.get("CREMA_BUILD", "build")).resolve()
FORK = Path(__file__).resolve().parent.parent / "plugins/fork"
SOFTSIGN = 'type: "Softsign" custom_param { settings: "0.5" }'


def output_of(command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, f"{command}\n{done.stdout[-2000:]}\n{done.stderr[-2000:]}"
    return done.stdout


class InstalledTest(ManualTest):
    @classmethod
    def setUpClass(cls):
        folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        install = ["cmake", "--install", BUILD, "--prefix", folder / "first"]
        output_of(install)
        cls.has_old_names_by_default = (folder / "first/bin/caffe").exists()
        output_of([*install, "--component", "caffe-tools"])
        cls.prefix = (folder / "first").rename(folder / "moved")
        cls.manual = cls.prefix / "share/doc/crema"

    def setUp(self):
        super().setUp()
        self.environment |= {
            "PATH": f"{self.prefix}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}",
            "CMAKE_PREFIX_PATH": str(self.prefix),
            "PKG_CONFIG_PATH": str(next(self.prefix.glob("lib*/**/pkgconfig"))),
        }

    def shell(self, script):
        return self.run_shell(script).stdout

    def train_lenet(self):
        """Leaves the installed zoo's deploy.prototxt, with solver.prototxt and net.caffemodel."""
        for name in ("deploy.prototxt", "train_val.prototxt"):
            shutil.copy(self.prefix / "share/crema/models/lenet" / name, self.root)
        pixels = np.random.default_rng(0).integers(0, 255, 10 * 28 * 28, np.uint8)
        (self.root / "digits").write_bytes(idx((10, 28, 28), pixels))
        (self.root / "classes").write_bytes(idx((10,), range(10)))
        self.write_solver(net='"train_val.prototxt"', max_iter=3)
        self.shell("""convert_mnist_data.bin digits classes data/mnist/train_lmdb
            crema train solver.prototxt; mv snap_iter_3.caffemodel net.caffemodel""")

    def numbers_from(self, page, **section):
        """Those that the page's programs print. It tells its reader to set LD_LIBRARY_PATH."""
        self.environment["LD_LIBRARY_PATH"] = str(Path(self.environment["PKG_CONFIG_PATH"]).parent)
        stdout, _ = self.follow(page, **section)
        return [float(n) for n in re.findall(r"(?m)^(?:\d: )?(\d[-\d.e]*)$", stdout)]

    def test_the_manuals_programs_all_give_what_the_command_does(self):
        self.train_lenet()
        np.save(self.root / "x.npy", np.full((1, 1, 28, 28), 0.5))
        self.shell(
            "crema run deploy.prototxt --weights=net.caffemodel --input=x.npy --output=y.npz"
        )
        want = np.load(self.root / "y.npz")["prob"][0]
        in_cpp, in_python = np.reshape(self.numbers_from("docs/api.md"), (2, len(want) + 3))
        in_old_cpp = self.numbers_from("docs/migrating.md", without="Layers of your own")
        in_pycaffe = self.numbers_from("docs/pycaffe.md")
        for got in (in_cpp[:10], in_python[:10], in_old_cpp, in_pycaffe):
            np.testing.assert_allclose(got, want, rtol=1e-4)
        np.testing.assert_allclose(in_python[10:], in_cpp[10:], rtol=1e-4)  # The three losses.
        self.assertEqual(self.read("trained.caffemodel"), self.read("snap_iter_3.caffemodel"))

    def test_the_manual_leads_from_a_forks_tree_to_a_net(self):
        fork = self.root / "my_fork"
        shutil.copytree(FORK / "include", fork / "include")
        # crema's own must take its place.
        (fork / "include/caffe/layer.hpp").write_text("#error the fork's layer.hpp")
        for source, copy in {
            FORK / "layers/mish_layer.cc": "layers/mish_layer.cpp",
            BUILD / "tests/plugins/caffe.proto": "proto/caffe.proto",
        }.items():
            (fork / "src/caffe" / copy).parent.mkdir(parents=True)
            shutil.copy(source, fork / "src/caffe" / copy)
        (self.root / "net.prototxt").write_text(NET.replace('"ReLU"', '"Mish"'))
        self.follow("docs/migrating.md", only="Layers of your own")
        self.assertEqual(self.files("*.caffemodel"), ["snap_iter_40.caffemodel"])

        # Caffe's own source of a TanH does not register it, and neither does a fork's.
        source = (
            (FORK / "layers/mish_layer.cc").read_text().replace("REGISTER_LAYER_CLASS(Mish);", "")
        )
        source += "namespace caffe { template <class T> using TanHLayer = MishLayer<T>; }"
        (fork / "src/caffe/layers/mish_layer.cpp").unlink()
        (fork / "src/caffe/layers/tanh_layer.cpp").write_text(source)
        (self.root / "net.prototxt").write_text(NET.replace('"ReLU"', '"TanH"'))
        log = self.shell("""sed -i s/mish_layer/tanh_layer/ CMakeLists.txt; cmake --build plugin
            crema describe net.prototxt --plugin=plugin/libmy_layers.so 2>&1""")
        self.assertIn("Using the TanH layer of plugin/libmy_layers.so", log)

    def test_old_builds_find_it_as_they_found_caffe(self):
        (self.root / "a.cc").write_text(
            "#include <caffe/common.hpp>\n"
            "int main() { CHECK_EQ(caffe::Caffe::solver_count(), 1); std::cout << 7; }"
        )
        (self.root / "CMakeLists.txt").write_text(
            "cmake_minimum_required(VERSION 3.5)\nproject(old)\nfind_package(Caffe REQUIRED)\n"
            "add_executable(a a.cc)\ntarget_link_libraries(a ${Caffe_LIBRARIES})\n"
        )
        self.assertEqual(self.shell("(cmake -B old && cmake --build old) >&2; old/a"), "7")
        libraries = Path(self.environment["PKG_CONFIG_PATH"]).parent
        flags = f"-I{self.prefix}/include -L{libraries} -Wl,-rpath,{libraries}"
        self.assertEqual(self.shell(f"c++ a.cc {flags} -lcaffe && ./a.out"), "7")

    def test_the_examples_build_outside_and_run(self):
        self.shell(f"cmake -S {self.prefix}/share/doc/crema/examples -B bin && cmake --build bin")

        self.write_solver(test_interval=10, test_iter=3, max_iter=1000)
        self.assertIn("reached the goal", self.shell("bin/training_loop solver.prototxt 1 w"))

        source = 'input: "data" input_shape { dim: [1, 1, 4, 4] }\n'
        layers = NET[NET.index('layer { name: "conv"') : NET.index('layer { name: "accuracy"')]
        (self.root / "deploy").write_text(source + layers)
        halves = np.repeat([[1.8, 0.3], [0.3, 1.8]], 8, axis=1)
        halves.astype(np.float32).tofile(self.root / "halves")
        self.assertRegex(self.shell("bin/classify deploy w halves"), "^class 0: .*\nclass 1: .*\n$")

        (self.root / "deploy").write_text(source + layers[: layers.index('layer { name: "fc"')])
        shapes = re.findall(r"(?m)^1 4 (\d+) (\d+)", self.shell("bin/image_pyramid deploy w"))
        self.assertEqual([shapes[0], shapes[-1]], [("94", "126"), ("13", "18")])

        (self.root / "net.prototxt").write_text(NET.replace('type: "ReLU"', SOFTSIGN))
        self.write_solver(test_interval=40, test_iter=3)
        log = self.shell("crema train solver.prototxt --plugin=bin/libsoftsign.so 2>&1")
        self.assertEqual(re.findall(r"accuracy = (\S+)", log)[-1], "1")
        self.assert_refused("train solver.prototxt", '"Softsign"')
        self.assert_refused("train solver.prototxt --plugin=w", "w")

        shutil.copy(Path(__file__).with_name("own_layers.py"), self.root)
        in_python = 'type: "Python" python_param { module: "own_layers" layer: "Rectifier" }'
        (self.root / "net.prototxt").write_text(NET.replace('type: "ReLU"', in_python))
        self.write_solver(test_interval=10, test_iter=3, max_iter=1000)
        self.assertIn("reached the goal", self.shell("bin/training_loop solver.prototxt 1 w"))

    def test_the_old_names_are_optional_and_nothing_points_into_the_build(self):
        self.assertFalse(self.has_old_names_by_default)
        self.assertEqual(self.shell("caffe --version"), "caffe version 1.0.0\n")
        self.shell("convert_mnist_siamese_data.bin images labels pairs")
        for script in "classify", "detect", "draw_net", "parse_log", "plot_training_log":
            self.assertIn(f"usage: {script}.py", self.shell(f"{script}.py --help"))
        self.assertIn(f"{self.prefix}/bin/../lib", self.shell(f"ldd {self.prefix}/bin/crema"))
        for path in [*self.prefix.rglob("*.cmake"), *self.prefix.rglob("*.pc")]:
            self.assertNotIn(str(BUILD.parent), path.read_text(), path)

    def test_no_binary_looks_for_libraries_in_the_working_folder(self):
        binaries = [self.prefix / "bin/crema", *self.prefix.rglob("libcrema*.so*")]
        binaries += [BUILD / "crema", *BUILD.glob("libcrema*.so*"), *BUILD.glob("python/*/*.so")]
        for binary in binaries:
            (run_path,) = re.findall(r"PATH\).*\[(.*)\]", output_of(["readelf", "-d", binary]))
            for folder in run_path.split(":"):
                self.assertRegex(folder, r"^(/|\$ORIGIN)", binary)


if __name__ == "__main__":
    unittest.main()
