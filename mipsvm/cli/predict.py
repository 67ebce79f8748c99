"""`mipsvm predict`: label new bags, or their instances, with a saved model."""

import argparse

from mipsvm.cli import flags, output

_HEADER = ("bag", "prediction", "score")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file from mipsvm fit")
    flags.add_data_flags(parser, sample=False)
    parser.add_argument("--instances", action="store_true", help="a row per instance, in the file's order")
    flags.add_output_flags(parser, out="write the CSV here, not to standard output")


def run(args: argparse.Namespace) -> None:
    from mipsvm.io.models import load_model
    from mipsvm.io.spreadsheet import write_csv
    from mipsvm.study.prediction import prediction_table, read_for_model

    model = load_model(args.model)
    bags = read_for_model(model, args.data, need_labels=False, **flags.data_arguments(args))
    columns = [column.tolist() for column in prediction_table(model, bags, instances=args.instances)]
    if args.out or not args.json:
        write_csv(args.out, _HEADER, zip(*columns, strict=True))
    if args.json:
        print(output.to_json({"format_version": 1, **dict(zip(_HEADER, columns, strict=True))}))
