"""What nvcc made of the CUDA module's kernels, as cuobjdump shows it. That needs no GPU."""

import os
import re
import subprocess
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MODULE = os.environ["CREMA_CUDA_MODULE"]
USAGE = re.compile(r"Function (\S+):\s+REG:\d+ STACK:(\d+) SHARED:\d+ LOCAL:(\d+)")
# A step spends its time in these, so the test would be void if one went unseen.
HOT = ["SumMoments", "Normalize", "WriteGradients", "Unpool", "TransposeTiles", "RunMap", "Lstm"]


def dump(*options):
    command = [ROOT / "scripts/python-environment", ROOT / "tests/gpu/requirements.txt"]
    environment = Path(subprocess.check_output(command, text=True).strip())
    cuobjdump = next(environment.glob("lib/python*/site-packages/nvidia/*/bin/cuobjdump"))
    return subprocess.check_output([cuobjdump, *options, MODULE], text=True)


class KernelsTest(unittest.TestCase):
    def test_no_kernel_spills_registers(self):
        kernels = USAGE.findall(dump("--dump-resource-usage"))
        for part in HOT:
            self.assertTrue(any(part in name for name, _, _ in kernels), part)
        self.assertEqual([name for name, stack, local in kernels if int(stack) + int(local)], [])

    def test_every_source_has_ptx_for_the_oldest_card_with_line_information(self):
        sources = dump("--list-ptx").count("sm_90")
        self.assertGreater(sources, 10)
        self.assertEqual(dump("--list-ptx").count("sm_75"), sources)
        self.assertIn("normalization.cu", dump("--dump-ptx", "--gpu-architecture=sm_75"))


if __name__ == "__main__":
    unittest.main()
