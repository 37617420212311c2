"""The batched QR solver for patches of full rank: the paper's Eq. 12 to 15, in torch, on either device."""

import torch

from gauge3d.compute.kernel import Array
from gauge3d.metrics.msissm.fused import UNKNOWNS
from gauge3d.metrics.msissm.patches import PATCH, VALUES

# Patches in one factorisation; each needs about 40 kB.
_BATCH = {"cpu": 1024, "cuda": 32_768}


def solve_qr(patches: Array, chosen: Array, fits: Array) -> None:
    """Fill `fits[chosen]` from `patches[chosen]`."""
    patches, chosen, fits = torch.as_tensor(patches), torch.as_tensor(chosen), torch.as_tensor(fits)
    for batch in chosen.split(_BATCH[patches.device.type]):
        fits[batch] = _fit(patches[batch])


def _fit(patches: torch.Tensor) -> torch.Tensor:
    origin = patches[:, :1, :3]
    points = patches[:, :, :3] - origin  # (batch, PATCH, 3)
    linear = torch.cat([points, patches[:, :, 3:4]], dim=2)  # x, y, z, 1

    system = patches.new_zeros(len(patches), UNKNOWNS, UNKNOWNS + VALUES)  # [X | Y]
    system[:, :PATCH, :PATCH] = torch.exp(-0.5 * (points[:, :, None] - points[:, None]).square().sum(dim=3))
    system[:, :PATCH, PATCH:UNKNOWNS] = linear
    system[:, PATCH:, :PATCH] = linear.mT
    system[:, :PATCH, UNKNOWNS:] = patches[:, :, 4:]

    # Factoring [X | Y] leaves [R | Qᵀ Y] on and above the diagonal, so Q is never formed.
    factored, _ = torch.geqrf(system)
    weights = torch.linalg.solve_triangular(factored[:, :, :UNKNOWNS], factored[:, :, UNKNOWNS:], upper=True)

    omega, slopes, offset = weights.split([PATCH, 3, 1], dim=1)
    offset = offset - (origin.mT * slopes).sum(dim=1, keepdim=True)
    return torch.cat([slopes, offset, omega.abs().mean(dim=1, keepdim=True)], dim=1).mT
