"""Counts steps as a student's program trains: it saves when it is signalled, and knows no hpcguide.

It finishes once it goes on from its second save, so it needs three attempts on any machine.
"""

import argparse
import multiprocessing
import os
import signal
import time
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("--file", type=Path, default=os.environ.get("CHECKPOINT"))
parser.add_argument("--needs-flag", action="store_true")
parser.add_argument("--resume", action="store_true")
parser.add_argument("--signals", default="USR1,TERM")
parser.add_argument("--only-rank-0-listens", action="store_true")
parser.add_argument("--save-seconds", type=float, default=2)
parser.add_argument("--status", type=int, default=0, help="of the ranks that do not save")
parser.add_argument("--ddp", action="store_true")
parser.add_argument("--spawn", action="store_true")
parser.add_argument("--label", default=os.environ.get("LABEL", ""))
args = parser.parse_known_args()[0]  # deepspeed adds --local_rank.


def say(text):
    os.write(1, f"{text}\n".encode())


rank, size = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
heard = []
if rank == 0 or not args.only_rank_0_listens:
    for name in args.signals.split(","):
        signal.signal(signal.Signals[f"SIG{name}"], lambda *_, name=name: heard.append(name))
if args.ddp and "RANK" in os.environ:
    import torch
    import torch.distributed as dist

    dist.init_process_group("gloo")
    rank, size = dist.get_rank(), dist.get_world_size()


def is_told():
    if not args.ddp:
        return bool(heard)
    told = torch.tensor(len(heard))
    dist.all_reduce(told)
    return bool(told)


def train():
    goes_on = args.resume if args.needs_flag else args.file.exists()
    step, saves = map(int, args.file.read_text().split()) if goes_on else (0, 0)
    is_told()
    if rank == 0:
        say(f"{size} ranks start at step {step}, with label <{args.label}>")
    if saves == 2:
        say("finished" if rank == 0 else "")
        os._exit(0)  # Gloo may abort in an ordinary exit.
    step += 1
    while not is_told():
        time.sleep(0.2)
        step += 1
    if rank > 0:
        os._exit(args.status)
    say("saving")
    time.sleep(args.save_seconds)
    args.file.parent.mkdir(parents=True, exist_ok=True)
    args.file.write_text(f"{step} {saves + 1}")
    say(f"saved step {step} after {' '.join(heard)}")
    os._exit(0)


if __name__ == "__main__" and args.spawn:  # The handlers above are then in both processes.
    multiprocessing.get_context("spawn").Process(target=train).start()
elif __name__ == "__main__":
    train()
