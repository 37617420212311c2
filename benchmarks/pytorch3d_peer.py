"""Run by PyTorch3D's own Python: PAIR.npy -> the seconds of one forward and backward pass, and what it gives.

The loss and the gradient go to PAIR.npz.
"""

import sys
import time
from pathlib import Path

import numpy as np
import torch
from pytorch3d.loss import chamfer_distance

file = Path(sys.argv[1])
x, y = torch.from_numpy(np.load(file))
chamfer_distance(x[:1, :100].clone().requires_grad_(), y[:1, :100])[0].backward()
x.requires_grad_()
start = time.perf_counter()
loss = chamfer_distance(x, y)[0]
loss.backward()
print(time.perf_counter() - start)
np.savez(file.with_suffix(".npz"), loss=loss.item(), gradient=x.grad.numpy())
