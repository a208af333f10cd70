"""The page that "Write a page" has its reader save passes in the lab."""

import subprocess
from pathlib import Path

import pytest
from checkout import SITE

from hpcguide.pages.project import Project
from hpcguide.site.start import start_site

ROOT = Path(__file__).parents[2]
SUBMIT_FIT = """
```python { on=login file=fit.py }
import torch

print("fitted", torch.ones(2).sum().item())
```

```bash { on=login }
job=$({{ cluster.submit }} fit.{{ cluster.suffix }})
```

```bash { on=login after=job-end }
cat {{ log("fit") }}
```

```output
...
fitted 2.0
...
```
"""


@pytest.mark.lab
def test_its_examples_run_with_slurm_with_pbs_and_in_an_image(tmp_path):
    start_site(tmp_path, ["fir", "lrz", "nscc"])
    (tmp_path / "docs/how-to").mkdir()
    page, python_job = Project(ROOT).route("maintaining/write-a-page.md", None).blocks
    (tmp_path / page.file).write_text(f"{page.text}\n{python_job.text}{SUBMIT_FIT}")

    command = [*SITE, "verify", "--all", "--write", "fir", "lrz", "nscc", page.file]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
    assert len(list(tmp_path.glob("evidence/*/how-to/count-cores.json"))) == 3
