"""Plain versions of the splat renderer and of MPEG's SSIM, in float64, one splat or one plane at a time."""

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation
from scipy.special import expit, sph_harm_y

YUV = np.array([(0.2126, 0.7152, 0.0722), (-0.1146, -0.3854, 0.5), (0.5, -0.4542, -0.0458)])


def basis(directions, degree):
    """Real spherical harmonics, from SciPy's complex ones."""
    x, y, z = directions.T
    columns = []
    for n in range(degree + 1):
        for m in range(-n, n + 1):
            value = sph_harm_y(n, abs(m), np.arccos(z), np.arctan2(y, x))
            columns.append(value.real if m == 0 else 2**0.5 * (value.imag if m < 0 else value.real))
    return np.column_stack(columns)


def render(scene, camera):
    offsets, size = scene.points - camera.pose.position, np.array([camera.width, camera.height])
    seen, focal = offsets @ camera.pose.axes.T, np.array(camera.focal)
    weights = basis(offsets / np.linalg.norm(offsets, axis=1, keepdims=True), scene.degree)
    colors = np.maximum(0.5 + np.einsum("nk,nkc->nc", weights, scene.harmonics), 0)
    axes = Rotation.from_quat(scene.rotations[:, [1, 2, 3, 0]]).as_matrix() * np.exp(scene.scales, dtype=float)[:, None]
    pixels = np.moveaxis(np.indices(size[::-1])[::-1], 0, -1)
    image, light = np.zeros((*size[::-1], 3)), np.ones(size[::-1])
    for i in np.argsort(seen[:, 2].astype(np.float32), kind="stable"):
        if (depth := seen[i, 2]) <= camera.near:
            continue
        centre, widest = focal * seen[i, :2] / depth + camera.principal, 1.3 * size / 2 / focal
        jacobian = np.column_stack([np.eye(2), -np.clip(seen[i, :2] / depth, -widest, widest)]) * focal[:, None] / depth
        shape = jacobian @ camera.pose.axes @ axes[i]
        covariance = shape @ shape.T + 0.3 * np.eye(2)
        mean = np.trace(covariance) / 2
        radius = np.ceil(3 * np.sqrt(mean + np.sqrt(max(mean**2 - np.linalg.det(covariance), 0.1))))
        inside = ((pixels >= np.floor(centre - radius)) & (pixels <= np.ceil(centre + radius))).all(axis=2)
        delta = pixels + 0.5 - centre
        sigma = (delta @ np.linalg.inv(covariance) * delta).sum(axis=2) / 2
        alpha = np.minimum(0.999, expit(float(scene.opacities[i])) * np.exp(-sigma))
        alpha *= inside & (sigma > 0) & (alpha >= 1 / 255)
        goes_on = light * (1 - alpha) > 1e-4
        image += (goes_on * alpha * light)[..., None] * colors[i]
        light *= goes_on * (1 - alpha)
    return np.rint(image * 255).clip(0, 255).astype(np.uint8)


def with_mpegs_border(image):
    padded = np.pad(image, ((5, 5), (5, 5), (0, 0)), "edge")
    padded[:, :5], padded[:, -5:] = padded[:, 10:11], padded[:, -6:-11:-1]
    padded[:5, 5:-5] = padded[-5:, 5:-5] = image[-1]
    return padded


def ssim_map(a, b):
    """For each pixel and each of Y, Cb and Cr, but for five pixels at each edge."""

    def blurred(planes):
        return gaussian_filter(planes, (1.5, 1.5, 0), radius=(5, 5, 0))[5:-5, 5:-5]

    a, b = (image @ YUV.T + (0, 128, 128) for image in (a, b))
    mean_a, mean_b = blurred(a), blurred(b)
    covariance, variances = blurred(a * b) - mean_a * mean_b, blurred(a * a + b * b) - mean_a**2 - mean_b**2
    brightness = (2 * mean_a * mean_b + 2.55**2) / (mean_a**2 + mean_b**2 + 2.55**2)
    return brightness * (2 * covariance + 7.65**2) / (variances + 7.65**2)
