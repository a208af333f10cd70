import ddp
import torch
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader

with ddp.start(cpu=True) as run:
    run.check_writable("example.pt")
    model = DistributedDataParallel(torch.nn.Linear(3, 1))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    batches = DataLoader(torch.rand(8, 3), 2, num_workers=1, worker_init_fn=ddp.worker_init)
    for step, batch in enumerate(batches, 1):
        loss = model(batch).square().mean()
        if run.should_stop() or not run.all_finite(loss):
            break
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        run.save("example.pt", {"step": step, "model": model.module.state_dict()})
    run.log(f"mean rank {run.mean(run.rank)}, equal weights: {run.same_weights(model)}")
    run.log(f"saved step {step}, and loaded step {run.load('example.pt')['step']}")
