"""Knows nothing of hpcguide or of signals: epochs.py FILE saves there after each of six epochs.

Its third epoch in one attempt never ends, so it needs three attempts, however fast the machine.
"""

import os
import sys
import time
from pathlib import Path

file = Path(sys.argv[1])
done = int(file.read_text()) if file.exists() else 0
print(f"starting after epoch {done}, of {os.environ.get('WORLD_SIZE', 1)} ranks\n", end="")
time.sleep(2)
if os.environ.get("RANK", "0") == "0":
    file.write_text(str(done + 2))
if done + 2 < 6:
    print(f"busy after epoch {done + 2}\n", end="")
    time.sleep(3600)
print("finished\n", end="")
