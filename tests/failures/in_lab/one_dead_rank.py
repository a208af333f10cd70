import torch
import torch.distributed as dist

dist.init_process_group("gloo")
for step in range(5):
    if (dist.get_rank(), step) == (2, 3):
        raise ValueError("a bad batch")
    dist.all_reduce(torch.ones(1))
