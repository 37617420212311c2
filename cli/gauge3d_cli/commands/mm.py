"""`gauge3d mm`: the steps of MPEG's mmetric that the V-DMC test conditions use."""

import argparse

from gauge3d_cli.mm.flags import parse_steps, usage
from gauge3d_cli.scoring_flags import add_device_flag, device_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.allow_abbrev, parser.formatter_class, parser.epilog = False, argparse.RawDescriptionHelpFormatter, usage()
    add_device_flag(parser)
    parser.add_argument("steps", nargs=argparse.REMAINDER, metavar="STEP [FLAG ...] [END STEP ...]")
    parser.set_defaults(print_help=parser.print_help)


def run(args: argparse.Namespace) -> int:
    if not args.steps or {"-h", "--help"} & set(args.steps):
        args.print_help()
        return 0
    steps = parse_steps(args.steps)
    from gauge3d_cli.mm.run import run_steps

    run_steps(steps, device_from(args))
    return 0
