"""Every Python of the lab starts with this. Collecting garbage is a fifth of PyTorch's import."""

import atexit
import gc

gc.set_threshold(200_000, 20, 100)
atexit.register(gc.freeze)
