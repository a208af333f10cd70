"""The model and data of train.py, trained with accelerate. Start it with torchrun."""

import os
import time
from argparse import Namespace

import torch
from accelerate import Accelerator
from torch.utils.data import DataLoader
from train import make_data, make_model

# With no usable GPU, accelerate would train on the CPU, each process alone, and not say so.
on_cpu = os.environ.get("HPCGUIDE_CPU") == "1"
if not on_cpu:
    torch.cuda.init()  # Fails, and says why, if PyTorch cannot use a GPU.
accelerator = Accelerator(cpu=on_cpu)
assert accelerator.num_processes == int(os.environ["WORLD_SIZE"]), "the ranks are not connected"

model = make_model(Namespace(dropout=0.0))
optimizer = torch.optim.AdamW(model.parameters())
loader = DataLoader(make_data(), batch_size=48, shuffle=True)  # 48 on each rank.
model, optimizer, loader = accelerator.prepare(model, optimizer, loader)

for inputs, labels in loader:
    loss = torch.nn.functional.cross_entropy(model(inputs), labels)
    optimizer.zero_grad()
    accelerator.backward(loss)
    optimizer.step()

losses = accelerator.gather(loss.detach())
accelerator.print(f"{len(losses)} ranks, mean loss {losses.mean():.3f}")
accelerator.end_training()
if on_cpu:  # Gloo's threads may still be freeing the last tensor, and abort if Python exits first.
    time.sleep(1)
