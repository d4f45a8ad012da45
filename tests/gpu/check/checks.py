"""What check.py runs, in order."""

import importlib.util
import os
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent
RACED_NETS = ["resnet50", "mobilenet_v2", "googlenet", "lstm"]


@dataclass(frozen=True)
class Check:
    name: str
    seconds: int
    command: list[str]
    environment: dict[str, str] = field(default_factory=dict)


def library_path() -> str:
    """The archive's libraries, and NVIDIA's where pip has put them for PyTorch."""
    folders = [ROOT / "lib"]
    if spec := importlib.util.find_spec("nvidia"):
        for package in spec.submodule_search_locations or []:
            folders += sorted(Path(package).glob("*/lib"))
    inherited = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    return ":".join(filter(None, [*map(str, folders), *inherited]))


class Programs:
    """The archive's programs, as checks that use one CUDA module."""

    def __init__(self, module: str) -> None:
        # PyTorch must not see the archive's libraries, so each program's launcher sets the path.
        self.environment = {
            "CREMA_LIBRARY_PATH": library_path(),
            "CREMA_CUDA_MODULE": str(ROOT / "lib" / module),
            "CREMA_TEST_GPU": "1",
        }

    def run(self, name: str, seconds: int, program: str, *arguments: str) -> Check:
        return Check(name, seconds, [str(ROOT / program), *arguments], self.environment)

    def benchmark(
        self, name: str, seconds: int, script: str, *arguments: str, **more: str
    ) -> Check:
        command = [sys.executable, str(ROOT / "benchmarks" / script), str(ROOT / "crema")]
        return Check(name, seconds, [*command, *arguments], self.environment | more)

    def race(self, net: str, contestant: str, seconds: int, *arguments: str, **more: str) -> Check:
        choice = [f"--nets={net}", f"--contestants={contestant}", *arguments]
        return self.benchmark(f"time-{net}-{contestant}", seconds, "gpu_race.py", *choice, **more)

    def compare(self, net: str, shape: str, seconds: int) -> Check:
        model = str(ROOT / "models" / net / "deploy.prototxt")
        return self.run(f"compare-{net}", seconds, "compare_with_cpu", model, *shape.split("x"))

    def gpu_tests(self, name: str, seconds: int, pattern: str) -> Check:
        return self.run(name, seconds, "gpu_tests", f"--gtest_filter={pattern}")

    def conformance(self, name: str, seconds: int, *arguments: str) -> Check:
        cases = (ROOT / "cases.txt").read_text().split()
        return self.run(name, seconds, "conformance", "--gpu=0", *cases, *arguments)

    def tests(self, seconds: int) -> list[Check]:
        return [
            self.gpu_tests("test-operations", seconds, "GpuOperation*:GpuDevice*"),
            self.gpu_tests("test-training", seconds, "GpuTraining*:-*Nccl*"),
            self.conformance("test-conformance", seconds),
            self.gpu_tests("test-nccl", seconds, "*Nccl*"),
            self.run("test-nets", seconds, "net_tests"),
        ]


def sanitized(check: Check, tool: str) -> Check:
    sanitizer = shutil.which("compute-sanitizer", path=f"{os.environ['PATH']}:/usr/local/cuda/bin")
    # Only crema's own kernels are watched, and cuDNN's probing calls may fail.
    options = ["--error-exitcode=1", "--kernel-name=kns=crema", "--report-api-errors=no"]
    command = [sanitizer or "compute-sanitizer", f"--tool={tool}", *options, *check.command]
    return Check(f"{tool}-{check.name}", check.seconds, command, check.environment)


def gpu_checks(logs: Path) -> list[Check]:
    on_gpu = Programs("libcrema_cuda.so")

    def time_crema(net: str) -> Check:
        return on_gpu.race(net, "crema", 120, CREMA_CUDNN_LOG=str(logs / f"cudnn-{net}.tsv"))

    def timeline(net: str) -> Check:
        return on_gpu.benchmark(
            f"timeline-{net}",
            90,
            "gpu_race.py",
            *(f"--nets={net}", "--contestants=crema", "--runs=1"),
            CUDA_INJECTION64_PATH=str(ROOT / "lib/libkernel_timeline.so"),
            CREMA_TIMELINE=str(logs / f"timeline-{net}.tsv"),
        )

    first, *others = RACED_NETS
    watched = [
        on_gpu.gpu_tests("operations", 150, "GpuOperation*/bf16:-*TimesThePlans*"),
        on_gpu.conformance("conformance", 150, "--precisions=fp32"),
    ]
    operations, *other_tests = on_gpu.tests(150)
    return [
        on_gpu.run("device", 30, "crema", "device_query"),
        time_crema(first),
        on_gpu.compare("resnet50", "256x3x224x224", 200),
        operations,
        timeline(first),
        on_gpu.race(first, "crema-lmdb", 120),
        *map(time_crema, others),
        on_gpu.race(first, "torch-eager", 90),
        on_gpu.race(first, "torch-compiled", 300),
        on_gpu.compare("mobilenet_v2", "256x3x224x224", 150),
        *other_tests,
        sanitized(watched[0], "racecheck"),
        on_gpu.benchmark("cpu-scaling", 200, "scaling.py"),
        *map(timeline, others),
        *(on_gpu.race(net, "crema-lmdb", 120) for net in others),
        *(on_gpu.race(net, "torch-eager", 90) for net in others),
        *(sanitized(check, "memcheck") for check in watched),
        sanitized(watched[1], "racecheck"),
        *(on_gpu.race(net, "torch-compiled", 300) for net in others),
    ]


def test_device_checks(logs: Path) -> list[Check]:
    """The same programs, at sizes that a CPU can simulate. Their times mean nothing."""
    on_cpu = Programs("libtest_device.so")
    small = ["--batch=2", "--steps=1", "--runs=1"]
    return [
        on_cpu.run("device", 30, "crema", "device_query"),
        on_cpu.race("lenet", "crema", 120, *small, CREMA_CUDNN_LOG=str(logs / "cudnn-lenet.tsv")),
        on_cpu.race("lenet", "crema-lmdb", 120, *small),
        on_cpu.compare("resnet20", "4x3x16x16", 300),
        on_cpu.benchmark("cpu-scaling", 120, "scaling.py", "--work=train:lenet"),
        *on_cpu.tests(900),
    ]
