"""The losses by brute force, one pair of clouds at a time."""

import torch


def all_distances(a, b, norm):
    offsets = a[:, None] - b[None]
    return offsets.abs().sum(2) if norm == 1 else offsets.square().sum(2)


def knn(p1, p2, lengths1, lengths2, k, norm):
    dists = p1.new_zeros((*p1.shape[:2], k)) + 0 * (p1.sum() + p2.sum())
    idx = torch.zeros(dists.shape, dtype=torch.int64)
    for cloud, (n, m) in enumerate(zip(lengths1, lengths2, strict=True)):
        values, rows = all_distances(p1[cloud, :n], p2[cloud, :m], norm).sort(dim=1, stable=True)
        dists[cloud, :n, : min(k, m)], idx[cloud, :n, : min(k, m)] = values[:, :k], rows[:, :k]
    return dists, idx


def chamfer(sides, weights, batch_reduction, point_reduction, norm, single_directional, abs_cosine):
    """`sides` holds points, lengths and normals, for x and for y. Gives the loss and that of the normals."""
    losses = [], []
    for (a, n, a_normals), (b, m, b_normals) in [sides] if single_directional else [sides, sides[::-1]]:
        dists, idx = knn(a, b, n, m, 1, norm)
        theirs = b_normals[torch.arange(len(a))[:, None], idx[..., 0]] * (m > 0)[:, None, None]
        cosines = (a_normals * theirs).sum(2) / a_normals.norm(dim=2) / theirs.norm(dim=2).clamp(min=1e-6)
        turns = (1 - (cosines.abs() if abs_cosine else cosines)) * (torch.arange(a.shape[1]) < n[:, None])
        for found, values in zip(losses, (dists[..., 0], turns), strict=True):
            values = values if weights is None else values * weights[:, None]
            reduced = {"mean": values.sum(1) / n.clamp(min=1), "sum": values.sum(1), "max": values.amax(1)}
            found.append(reduced.get(point_reduction, values))
    if point_reduction is None:
        return [each[0] if single_directional else tuple(each) for each in losses]
    losses = [torch.stack(each).amax(0) if point_reduction == "max" else sum(each) for each in losses]
    divisor = {"sum": 1, "mean": len(sides[0][0]) if weights is None else weights.sum()}
    return [each.sum() / divisor[batch_reduction] if batch_reduction else each for each in losses]


def clouds(*shape, seed=0, dtype=torch.float64):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed), dtype=dtype).requires_grad_()


def gradients(outputs, inputs):
    """Of a sum in which each number of each output has a weight of its own."""
    outputs = [part for each in outputs for part in (each if isinstance(each, tuple) else [each])]
    total = sum((each * clouds(*each.shape, seed=9).detach()).sum() for each in outputs)
    return torch.autograd.grad(total, inputs, materialize_grads=True)
