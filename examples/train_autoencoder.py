"""Fit a small point-cloud autoencoder with the Chamfer loss, and validate it with MPEG's metrics.

python examples/train_autoencoder.py [STEPS]
"""

import sys

import torch
from torch import nn

import gauge3d
from gauge3d.losses import chamfer_distance, prepare

POINTS, CODE = 512, 8


def ellipsoids(count: int) -> torch.Tensor:
    """(count, POINTS, 3): shapes that stand in for a data set."""
    return nn.functional.normalize(torch.randn(count, POINTS, 3), dim=2) * (0.3 + 0.7 * torch.rand(count, 1, 3))


class Autoencoder(nn.Module):
    """Pools a cloud into a short code, and bends a sphere by that code."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(3, 32), nn.ReLU(), nn.Linear(32, CODE))
        self.decoder = nn.Sequential(nn.Linear(CODE + 3, 64), nn.ReLU(), nn.Linear(64, 3))
        self.register_buffer("sphere", nn.functional.normalize(torch.randn(1, POINTS, 3), dim=2))

    def forward(self, clouds: torch.Tensor) -> torch.Tensor:
        codes = self.encoder(clouds).amax(dim=1, keepdim=True).expand(-1, POINTS, -1)
        return self.decoder(torch.cat([codes, self.sphere.expand(len(clouds), -1, -1)], dim=2))


def validate(model: nn.Module, clouds: torch.Tensor, label: str) -> None:
    with torch.no_grad():
        results = gauge3d.score(clouds, model(clouds), ["d1", "d2", "chamfer"], peak=2)
    means = results.scores
    print(f"{label}: D1 {means['d1_psnr']:.2f} dB, D2 {means['d2_psnr']:.2f} dB, Chamfer {means['chamfer']:.4f}")


def main(steps: int = 300) -> None:
    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    training, held_out, model = ellipsoids(16).to(device), ellipsoids(4).to(device), Autoencoder().to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    target = prepare(training)  # The same clouds serve every step, so they are indexed once.
    validate(model, held_out, "untrained")
    for _ in range(steps):
        loss, _ = chamfer_distance(model(training), target)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    validate(model, held_out, f"after {steps} steps")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
