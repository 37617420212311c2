"""python -m benchmarks [SUITE...] [options]"""

import argparse
import os
import platform
from compileall import compile_dir
from importlib import import_module
from pathlib import Path

from gauge3d.compute.backends.cpu.levels import own_level
from gauge3d.scoring import warm_up

SUITES = {
    "clouds": "each cloud metric on four real contents, through each interface, beside its peer",
    "gauge": "the gauge score on each real content, beside pointpca2; and the cost of the ceiling",
    "shapes": "each cloud metric on generated clouds of several shapes and sizes",
    "growth": "awkward inputs at two sizes: collapsed decodes, clusters, duplicates, floors and fans",
    "routes": "gauge, ibsm, views and a recipe on small and large inputs, through each interface",
    "meshes": "the mesh metrics, beside MSDM2",
    "vdmc": "a mesh sequence under V-DMC's test conditions, beside mmetric",
    "splats": "a view of Gaussian splats, beside OpenSplat; a whole score, and the memory of 3 M splats",
    "start": "how long the command and its client take to start",
    "install": "a plain install's size and first score, from the wheel in dist/ and from a git URL",
    "formats": "reading each format, beside the fastest Python library for it",
    "sweep": "a whole sweep through a running service",
    "outputs": "a sweep's analysis and output files, for 500 rows and for 5,000",
    "service": "what the service adds: a small job's delay, polls, and the memory of the API and a worker",
    "page": "how soon the web page's viewer shows the loot pair, in Chromium",
    "paper_tables": "saliency statistics and scores to set beside the TPDMVS paper's",
    "search": "nearest-neighbour search, beside SciPy and Open3D, or CuPy",
    "losses": "the Chamfer loss, forward and backward, beside PyTorch3D or torch.cdist; and collapsed outputs",
    "gpu": "the GPU beside the CPU, from arrays in host memory",
}
USUAL = ("clouds", "search", "shapes", "meshes", "start")

parser = argparse.ArgumentParser(
    prog="python -m benchmarks",
    formatter_class=argparse.RawDescriptionHelpFormatter,
    epilog="suites:\n" + "\n".join(f"  {name:14}{summary}" for name, summary in SUITES.items()),
)
parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"default: {' '.join(USUAL)}")
parser.add_argument("--data", type=Path, default=os.environ.get("GAUGE3D_TEST_DATA"), help="the real test data")
parser.add_argument("--extractor", type=Path, help="the MS-ISSM authors' ms_feature_cal")
parser.add_argument("--pointpca2", type=Path, help="a Python that has the PyPI package pointpca2")
parser.add_argument("--pc-error", type=Path, help="MPEG's pc_error")
parser.add_argument("--pcqm", type=Path, help="MEPP's PCQM, with its tables in the same folder")
parser.add_argument("--msdm2", type=Path, help="MEPP2's MSDM2 example, which takes two OFF files")
parser.add_argument("--pytorch3d", type=Path, help="the Python of an environment that has PyTorch3D")
parser.add_argument("--mmetric", type=Path, help="MPEG's mm")
parser.add_argument("--frames", type=int, default=300, help="of the sequence over which to watch memory")
parser.add_argument("--opensplat", type=Path, help="OpenSplat's CPU renderer, as benchmarks/splats.py describes")
parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
parser.add_argument("--repeats", type=int, default=3, help="timed runs of which to take the median")
parser.add_argument("--points", type=int, nargs="+", default=[10**4, 10**6, 10**7], help="sizes of generated clouds")
parser.add_argument("--vertices", type=int, nargs="+", default=[10**4, 10**5, 10**6], help="sizes of generated meshes")
parser.add_argument("--most-pairs", type=float, default=3e10, help="leave out PCQM beyond so many pairs of neighbours")
args = parser.parse_args()
if unknown := set(args.suites) - set(SUITES):
    parser.error(f"there is no suite {', '.join(unknown)}")

print(f"{platform.platform()}, {os.cpu_count()} cores at {own_level()}, Python {platform.python_version()}")
for package in "gauge3d", "gauge3d_cli", "gauge3d_models", "gauge3d_service", "gauge3d_workers":
    compile_dir(import_module(package).__path__[0], quiet=1)  # As an install does, or a new process might each time.
warm_up(args.device)
for suite in args.suites or USUAL:
    print(f"\n== {suite}: {SUITES[suite]}")
    import_module(f"benchmarks.{suite}").run(args)
