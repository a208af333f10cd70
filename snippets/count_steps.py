"""Stands for a program of your own, which starts from step 0 unless it is given --resume."""

import argparse
import json
import os
import signal
import time
from pathlib import Path

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--out", type=Path, required=True)
parser.add_argument("--resume", action="store_true")
args = parser.parse_args()

warnings = []
signal.signal(signal.SIGUSR1, lambda *_: warnings.append("time is nearly up"))

step = json.loads(args.out.read_text())["step"] if args.resume else 0
is_first = os.environ.get("RANK", "0") == "0"  # Of the job's processes, one for each GPU.
if is_first:
    print(f"training from step {step}")
stop = False
while not stop:
    time.sleep(0.1)  # Your training step.
    step += 1
    stop = bool(warnings) or step >= 100_000
    if is_first and (stop or step % 1000 == 0):
        # Under another name first, so that a kill never leaves half a checkpoint.
        args.out.with_suffix(".partial").write_text(json.dumps({"step": step}))
        args.out.with_suffix(".partial").replace(args.out)
        print(f"saved step {step}")
