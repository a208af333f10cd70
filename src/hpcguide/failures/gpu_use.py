"""Read the samples of GPU use that a job may write: docs/how-to/debugging.md has the recipe."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

# Index, use and memory.
_SAMPLE = re.compile(r"(\d+), (\d+) %, (\d+) MiB")
# The first is taken before the program has started.
_LEAST_SAMPLES = 3
# The driver holds a few MiB itself. A process that has touched the GPU holds hundreds.
_UNTOUCHED_MEBIBYTES = 100


@dataclass
class GpuUse:
    index: int
    samples: int = 0
    summed_percent: int = 0
    most_mebibytes: int = 0

    @property
    def is_idle(self) -> bool:
        untouched = not self.summed_percent and self.most_mebibytes < _UNTOUCHED_MEBIBYTES
        return untouched and self.samples >= _LEAST_SAMPLES

    def __str__(self) -> str:
        if self.is_idle:
            return f"GPU {self.index} was idle in all {self.samples} samples"
        busy = f"{self.summed_percent / self.samples:.0f}% busy, at most {self.most_mebibytes} MiB"
        return f"GPU {self.index}: {busy}, in {self.samples} samples"


def gpu_use(lines: Iterable[str]) -> list[GpuUse]:
    gpus: dict[int, GpuUse] = {}
    for index, percent, memory in (m.groups() for line in lines if (m := _SAMPLE.match(line))):
        gpu = gpus.setdefault(int(index), GpuUse(int(index)))
        gpu.samples += 1
        gpu.most_mebibytes = max(gpu.most_mebibytes, int(memory))
        gpu.summed_percent += int(percent)
    return list(gpus.values())
