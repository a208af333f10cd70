"""Walk down a parabola, at the learning rate that Hydra gives."""

import json
import os
from pathlib import Path

import hydra


@hydra.main(config_path="conf", config_name="config", version_base="1.3")
def main(settings):
    # Without the launcher, a sweep runs where you typed it, and says nothing of that.
    assert "SLURM_JOB_ID" in os.environ or "PBS_JOBID" in os.environ, "this is not in a job"
    # Hydra's folder for this run. A job that submitit requeues gets the same one.
    folder = Path(hydra.core.hydra_config.HydraConfig.get().runtime.output_dir)
    saved = folder / "state.json"
    start, x = json.loads(saved.read_text()) if saved.exists() else (0, 1.0)
    for step in range(start + 1, settings.steps + 1):
        x -= settings.lr * 2 * x
        (folder / "partial.json").write_text(json.dumps([step, x]))
        (folder / "partial.json").replace(saved)
    print(f"lr {settings.lr}: from step {start} to {settings.steps}, loss {x * x:.4f}")


if __name__ == "__main__":
    main()
