"""Log a made-up loss to one run of Weights & Biases, however often the job is requeued."""

import contextlib
import os
import time

import ddp
import wandb

CHECKPOINT = os.environ["CHECKPOINT"]

with ddp.start() as run:
    state = run.load(CHECKPOINT) or {"step": 0, "id": None}
    if run.rank == 0:  # Otherwise each rank makes a run of its own.
        tracked = wandb.init(project="hello", id=state["id"], resume="allow")
        state["id"] = tracked.id
    run.log(f"{run.world_size} ranks train from step {state['step']}")

    while state["step"] < 10_000 and not run.should_stop():
        time.sleep(0.1)  # Your training step.
        state["step"] += 1
        loss = run.mean(1 / state["step"])  # Every rank takes part in this.
        if run.rank == 0:
            # TERM also ends wandb's helper process. That must not cost you the checkpoint.
            with contextlib.suppress(ConnectionError):
                tracked.log({"loss": loss}, step=state["step"])

    run.save(CHECKPOINT, state)
    run.log(f"saved step {state['step']} in {CHECKPOINT}")
    if run.rank == 0:
        with contextlib.suppress(ConnectionError):
            tracked.finish()
