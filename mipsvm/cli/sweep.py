"""`mipsvm sweep`: a grid over bag sizes and more, into a folder with a report."""

import argparse
from pathlib import Path
from typing import Any

from mipsvm.cli import flags, output
from mipsvm.cli.generate import GENERATOR_FLAGS, add_generator_flags, given
from mipsvm.errors import InputError
from mipsvm.study.defaults import COMPARED, Grid

_OWN_FLAGS = ("data", "table", "bag_sizes", "repeats", "test_bags", "out", "workers", "scheduler")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    count: dict[str, Any] = {"metavar": "N", "type": flags.whole}
    group = parser.add_argument_group("grid")
    group.add_argument("--config", metavar="FILE", help="a TOML file of these settings; DATA may name it too")
    help = f"sizes, or ranges such as 2-12 (default: {','.join(map(str, Grid.bag_sizes))})"
    group.add_argument("--bag-sizes", metavar="N,...", help=help)
    group.add_argument("--repeats", **count, help=f"cases for each setting (default: {Grid.repeats})")
    add_generator_flags(group, lists=True)
    group.add_argument(
        "--test-bags", **count, help=f"held-out bags for each case (default: {Grid.test_bags})"
    )
    group.add_argument("--table", metavar="FILE", help="group the rows of this labelled table into bags")

    flags.add_data_flags(parser, optional=True, sample=False)
    flags.add_problem_flags(parser, lists=["problem", "theta_pos", "theta_neg", "C", "kernel"])
    flags.add_solver_flags(parser, lists=["solver"], skip=["threads"], solver=COMPARED)
    # A setting that is not given comes from the TOML file or the folder before it takes its default.
    usual = parser.parse_args([])
    parser.set_defaults(**dict.fromkeys(flags.problem_arguments(usual) | flags.solver_arguments(usual)))

    group = parser.add_argument_group("running")
    group.add_argument("--out", metavar="DIR", help=f"the folder to fill or resume (default: {Grid.out})")
    group.add_argument("--workers", **count, help="cases at a time, on one thread each (default: all cores)")
    group.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    group.add_argument("--redo", metavar="SOLVER,...", help="replace the rows of these solvers")
    group.add_argument("--report-only", action="store_true", help="solve nothing, and redraw the report")
    flags.add_output_flags(parser, out=None)
    parser.epilog = (
        "The bags come from the generator, unless DATA (a bag file to sample) or --table is given."
    )


def run(args: argparse.Namespace) -> int:
    from mipsvm.study.sweeping.driver import gather, sweep
    from mipsvm.study.sweeping.store import REPORT, RESULTS

    if args.data and args.data.lower().endswith(".toml"):
        if args.config:
            raise InputError(f"give one TOML file, not both {args.data} and {args.config}")
        args.config, args.data = args.data, None
    settings = given(args, *_OWN_FLAGS, *GENERATOR_FLAGS) | flags.data_arguments(args)
    settings = gather(args.config, settings | flags.problem_arguments(args) | flags.solver_arguments(args))
    folder = Path(settings.get("out", Grid.out))
    try:
        rows = sweep(redo=args.redo, report_only=args.report_only, **settings)
    except KeyboardInterrupt:
        output.note(f"interrupted: the finished cases are in {folder}, and the same command resumes")
        return output.INTERRUPTED

    from mipsvm.study.sweeping.report import overview

    failed = rows[rows["status"] == "error"]
    for solver, causes in failed.groupby("solver")["error"]:
        output.warn(f"{solver} failed in {len(causes):,} cases, first with: {causes.iloc[0]}")
    files = {"results": str(folder / RESULTS), "report": str(folder / REPORT)}
    counts = {"rows": len(rows), "unproved_rows": (~rows["proved"]).sum(), "failed_rows": len(failed)}
    print(
        output.to_json(files | counts)
        if args.json
        else f"{overview(rows)}\n{output.table(files.items(), left=2)}"
    )
    return 0
