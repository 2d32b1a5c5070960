import argparse
import importlib

NAMES = ["cli", "start", "restart", "snapshots", "goodput", "elastic", "calls", "ray_start", "failover"]
NAMES += ["control_plane", "large_job", "keeping", "checkpoint", "upload", "parquet", "dlrm", "modernbert"]
NAMES += ["movielens", "accuracy", "sampling", "ui"]

parser = argparse.ArgumentParser("python -m benchmarks")
parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}; default: all")
parser.add_argument("--runs", type=int, default=10, help="measurements behind each median")
options = parser.parse_args()
if unknown := set(options.names) - set(NAMES):
    parser.error(f"no benchmark is named {', '.join(unknown)}: choose from {', '.join(NAMES)}")
for name in options.names or NAMES:
    benchmark = importlib.import_module(f"benchmarks.{name}")
    print(f"\n{name}: {benchmark.__doc__}", flush=True)
    benchmark.run(options.runs)
