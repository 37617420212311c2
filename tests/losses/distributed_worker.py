"""One of two processes that each take half a batch. Together they must find the whole batch's gradient."""

import os
import sys

import torch
from torch import distributed

from gauge3d.losses import chamfer_distance

rank, folder = int(sys.argv[1]), sys.argv[2]
os.environ["GLOO_SOCKET_IFNAME"] = "lo"
distributed.init_process_group("gloo", f"file://{folder}/meeting", rank=rank, world_size=2)
torch.manual_seed(0)
network, (codes, targets) = torch.nn.Linear(3, 3), torch.rand(2, 4, 100, 3)
(expected,) = torch.autograd.grad(chamfer_distance(network(codes), targets)[0], network.weight)
shared = torch.nn.parallel.DistributedDataParallel(network)
chamfer_distance(shared(codes[rank::2]), targets[rank::2])[0].backward()
torch.testing.assert_close(network.weight.grad, expected)
distributed.destroy_process_group()
