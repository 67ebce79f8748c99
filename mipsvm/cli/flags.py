"""The flags that commands share, and the way from them to Bags, Problem and keyword arguments.

A flag and its Python argument have the same name. Values are checked where Python's are, not here.
"""

import argparse
import os
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any, TypeVar

from mipsvm.errors import InputError
from mipsvm.options import KERNELS, MODELERS, PROBLEMS, SLACKS, SOLVERS, UPDATES, Defaults, Options
from mipsvm.text.settings import ARCHITECTURES, EMBEDDERS, Embedding

if TYPE_CHECKING:
    from mipsvm.bags import Bags
    from mipsvm.io import Dataset
    from mipsvm.problem import Problem

Flags = dict[str, dict[str, Any]]
SomeBags = TypeVar("SomeBags", bound="Bags")


def number(text: str) -> float:
    """A number, also as a fraction such as 5/6."""
    above, slash, below = text.partition("/")
    try:
        return float(above) / (float(below) if slash else 1)
    except (ValueError, ZeroDivisionError):
        raise argparse.ArgumentTypeError(f"expected a number, not {text!r}") from None


def whole(text: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected a whole number, not {text!r}") from None


def comma_list(convert: Callable[[str], Any] = str) -> Callable[[str], list[Any]]:
    """The type of a flag that takes `a,b,c`."""

    def split(text: str) -> list[Any]:
        if not text.replace(",", "").strip():
            raise argparse.ArgumentTypeError("expected at least one value")
        return [convert(part.strip()) for part in text.split(",") if part.strip()]

    return split


def output_file(path: str) -> str:
    """The type of a flag that names a file to write: a bad place is refused before the work starts."""
    from mipsvm.io.atomic import require_writable

    try:
        require_writable(path)
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return path


def _gamma(text: str) -> float | str:
    try:
        return number(text)
    except argparse.ArgumentTypeError:
        return text


def _or_auto(convert: Callable[[str], Any]) -> Callable[[str], Any]:
    return lambda text: text if text == "auto" else convert(text)


def _class_weight(text: str) -> dict[str, float] | str:
    if text == "balanced":
        return text
    pairs = [pair.replace("=", ":").rpartition(":") for pair in text.strip("{}").split(",")]
    if not all(label for label, _, _ in pairs):
        raise argparse.ArgumentTypeError(f"expected balanced or LABEL:WEIGHT,LABEL:WEIGHT, not {text!r}")
    return {label.strip(" '\""): number(weight) for label, _, weight in pairs}


def _flag(metavar: str, help: str, type: Any = str, default: Any = None, **more: Any) -> dict[str, Any]:
    return {"metavar": metavar, "help": help, "type": type, "default": default, **more}


_DATA: Flags = {
    "bag_column": _flag("COLUMN", "the column of bag ids, by name or by number from 1"),
    "label_column": _flag("COLUMN", "the column of bag labels"),
    "instance_label_column": _flag("COLUMN", "the column of true instance labels, never used in training"),
    "ignore": _flag("COLUMN,...", "columns that are not features", comma_list(), action="extend"),
    "positive": _flag("LABEL", "the positive label, where that is not obvious"),
    "labels": _flag("FILE", "take the bag labels from this table, which has one row per bag"),
    "bag_rule": _flag("RULE", "derive bag labels from instance labels: any or majority (a tie is positive)"),
    "sheet": _flag("NAME", "the sheet of a workbook"),
    "decimal": _flag("MARK", "'.' or ',', where the numbers leave it in doubt"),
    "encoding": _flag("NAME", "of a text file that is not UTF-8, such as cp1252"),
}
_TEXT: Flags = {"text_column": _flag("COLUMN", "the column of texts; no other column is then a feature")}
# These have no default here, so that one that is given where it has no effect can be refused.
_DOC2VEC: Flags = {
    "architecture": _flag(
        "NAME", f"{' or '.join(ARCHITECTURES)}, for PV-DBOW or PV-DM (default: {Embedding.architecture})"
    ),
    "vector_size": _flag("N", f"the features of a text (default: {Embedding.vector_size})", whole),
    "epochs": _flag(
        "N", "passes over the texts (default: auto, from 10 for many to 300 for few)", _or_auto(whole)
    ),
    "min_count": _flag(
        "N", "rarer words are dropped (default: auto, from 1 for few texts to 30)", _or_auto(whole)
    ),
    "sample": _flag(
        "SHARE", "more frequent words are thinned out (default: auto)", _or_auto(number), dest="word_sample"
    ),
    "window": _flag("N", f"for dm, the words on each side (default: {Embedding.window})", whole),
    "negative": _flag("N", f"noise words for each word (default: {Embedding.negative})", whole),
    "workers": _flag(
        "N", f"threads that train; only 1 repeats exactly (default: {Embedding.workers})", whole
    ),
}
_PROBLEM: Flags = {
    "problem": _flag("NAME", f"{', '.join(PROBLEMS)}, or 1 to 4", str, Defaults.problem),
    "C": _flag("C", "the cost of slack", number, Defaults.C),
    "kernel": _flag("NAME", ", ".join(KERNELS), str, Defaults.kernel),
    "gamma": _flag("GAMMA", "for rbf and poly: a number, scale or auto", _gamma, Defaults.gamma),
    "degree": _flag("N", "for poly", whole, Defaults.degree),
    "coef0": _flag("X", "for poly", number, Defaults.coef0),
    "theta_pos": _flag(
        "SHARE", "in (3) and (4), the least share of a positive bag that is positive", number, Defaults.theta
    ),
    "theta_neg": _flag(
        "SHARE",
        "in (3), a negative bag's positive share stays strictly below this; "
        "in (4), the least share of a negative bag that must be witnesses",
        number,
        Defaults.theta,
    ),
    "slack": _flag("UNIT", f"in (4), one slack per {' or per '.join(SLACKS)}", str, Defaults.slack),
    "class_weight": _flag("WEIGHTS", "balanced, or a factor on C per label, as in 1:3,0:1", _class_weight),
    "standardize": {"action": "store_true", "default": False, "help": "z-score the features first"},
}
_SOLVER: Flags = {
    "solver": _flag("NAME", f"{', '.join(SOLVERS)}, or your own module:function", str, "exact"),
    "time_limit": _flag("SECONDS", "for each solve, or inf", number, Options.time_limit),
    "gap": _flag("GAP", "the relative gap that counts as a proof", number, Options.gap),
    "threads": _flag("N", "how many to use; all cores if not given", whole, Options.threads),
    "seed": _flag("N", "for all that is random", whole, Options.seed),
    "modeler": _flag("NAME", f"for the MIP solvers: {' or '.join(MODELERS)}", str, Options.modeler),
    "update": _flag("RULE", f"for alternating on (1) and (3): {' or '.join(UPDATES)}", str, Options.update),
}


def add_data_flags(
    parser: argparse.ArgumentParser,
    *,
    optional: bool = False,
    sample: bool = True,
    skip: Collection[str] = (),
    text: bool = False,
) -> None:
    """DATA (which may be `optional`), and the flags that say how to read it.

    `sample` adds `--bags N`, and `text` adds `--text-column`.
    """
    parser.add_argument(
        "data",
        metavar="DATA",
        nargs="?" if optional else None,
        help="a table, or an ARFF, MATLAB or C4.5 file",
    )
    group = _add(parser, "data", (_TEXT if text else {}) | _DATA, (), skip, {})
    if sample:
        help = "use a seeded sample of N bags that keeps the class shares"
        group.add_argument("--bags", dest="sample", **_flag("N", help, whole))


def add_embedder_flags(parser: argparse.ArgumentParser, *, choice: bool = True) -> Any:
    """`--embedder-from` and the settings of `Doc2Vec`; with `choice`, `--embedder`. Returns the group."""
    known = {
        "embedder": _flag("NAME", f"{' or '.join(EMBEDDERS)} (default: {Embedding.embedder})"),
        "embedder_from": _flag("FILE", "train none, and use the embedder in this embedder or model file"),
    }
    return _add(parser, "embedder, for texts", known | _DOC2VEC, (), () if choice else ["embedder"], {})


def add_problem_flags(
    parser: argparse.ArgumentParser,
    *,
    lists: Collection[str] = (),
    skip: Collection[str] = (),
    auto_theta: bool = False,
    **defaults: Any,
) -> None:
    """The settings of `Problem`. Those named in `lists` take a comma list, and then give a list.

    `defaults` replace the usual ones; a default of None leaves the choice to the function behind the command.
    """
    if "problem" in lists:
        defaults.setdefault("problem", PROBLEMS)
    known = dict(_PROBLEM)
    for name in ("theta_pos", "theta_neg") if auto_theta else ():
        known[name] = known[name] | {"type": _gamma, "help": known[name]["help"] + "; auto estimates it"}
    _add(parser, "problem", known, lists, skip, defaults)


def add_solver_flags(
    parser: argparse.ArgumentParser,
    *,
    lists: Collection[str] = (),
    skip: Collection[str] = (),
    **defaults: Any,
) -> None:
    """The settings of `solve`, with `lists`, `skip` and `defaults` as in `add_problem_flags`."""
    _add(parser, "solver", _SOLVER, lists, skip, defaults)


def add_output_flags(
    parser: argparse.ArgumentParser,
    *,
    out: str | None = "write the result here as JSON",
    plot: str | None = None,
) -> None:
    """`--json`; and `--out` and `--plot`, each with this help unless that is None."""
    group = parser.add_argument_group("output")
    group.add_argument("--json", action="store_true", help="print one JSON object and nothing else")
    for flag, help in ("--out", out), ("--plot", plot):
        if help:
            group.add_argument(flag, **_flag("FILE", help, output_file))


def add_only(parser: argparse.ArgumentParser, title: str, names: Collection[str]) -> None:
    """A few of the problem's and the solver's flags."""
    _add(parser, title, {name: (_PROBLEM | _SOLVER)[name] for name in names}, (), (), {})


def _add(
    parser: argparse.ArgumentParser,
    title: str,
    flags: Flags,
    lists: Collection[str],
    skip: Collection[str],
    defaults: dict[str, Any],
) -> Any:
    group = parser.add_argument_group(title)
    for name, usual in flags.items():
        if name in skip:
            continue
        spec: dict[str, Any] = usual | {"default": defaults.get(name, usual["default"])}
        values = list(spec["default"]) if isinstance(spec["default"], list | tuple) else [spec["default"]]
        if spec["default"] is not None and "type" in spec:
            shown = ",".join(f"{value:g}" if isinstance(value, float) else str(value) for value in values)
            spec["help"] += f" (default: {shown})"
        if name in lists:
            spec["type"], spec["metavar"] = comma_list(spec["type"]), spec["metavar"] + ",..."
            spec["default"] = None if spec["default"] is None else values
        group.add_argument("-C" if name == "C" else "--" + name.replace("_", "-"), **spec)
    return group


def data_arguments(args: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments of `read_bags`."""
    names = "data", "labels", "model", "embedder_from"
    inputs = [path for name in names if os.path.isfile(path := getattr(args, name, None) or "")]
    outputs = [path for name in ("out", "plot", "save_embedder") if (path := getattr(args, name, None))]
    if len(set(map(os.path.realpath, outputs))) < len(outputs):
        raise InputError(f"{outputs[-1]} is named for two results, and one would overwrite the other")
    for path in outputs:
        if os.path.isfile(path) and any(os.path.samefile(path, source) for source in inputs):
            raise InputError(f"{path} is also an input, and writing the result there would destroy it")
    return _given(args, _TEXT | _DATA)


def problem_arguments(args: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments of `Problem`, without those that are None."""
    return _given(args, _PROBLEM)


def solver_arguments(args: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments of `solve`, without those that are None."""
    return _given(args, _SOLVER)


def _given(args: argparse.Namespace, flags: Flags) -> dict[str, Any]:
    return {name: value for name, value in vars(args).items() if name in flags and value is not None}


def load_bags(args: argparse.Namespace) -> "Bags":
    """The bags of DATA, sampled down under `--bags`."""
    from mipsvm.io import read_bags

    return sample_bags(read_bags(args.data, **data_arguments(args)), args)


def load_dataset(args: argparse.Namespace) -> "Dataset":
    """DATA, sampled down under `--bags`: as texts if any flag speaks of texts, and else as numbers."""
    from mipsvm.io import read_dataset, read_text_dataset

    dataset = (read_text_dataset if _has_texts(args) else read_dataset)(args.data, **data_arguments(args))
    return dataset._replace(bags=sample_bags(dataset.bags, args))


def embedder_arguments(args: argparse.Namespace) -> dict[str, Any]:
    """The flags of `add_embedder_flags` that were given."""
    places = {name: spec.get("dest", name) for name, spec in _DOC2VEC.items()}
    places = {"embedder_from": "embedder_from", "embedder": "embedder"} | places
    return {
        name: value for name, place in places.items() if (value := getattr(args, place, None)) is not None
    }


def load_embedder(args: argparse.Namespace) -> Any:
    """The embedder that the flags ask for, showing its progress; None if DATA holds no texts."""
    if not _has_texts(args):
        return None
    from sklearn.frozen import FrozenEstimator

    from mipsvm.estimators.embedding import new_embedder
    from mipsvm.io import embedders

    settings = embedder_arguments(args)
    path, name = settings.pop("embedder_from", None), settings.pop("embedder", None)
    if path:
        embedder = embedders.load_embedder(path)
        require_embedder(embedder, name, path)
    else:
        embedder = new_embedder(name, seed=args.seed, threads=args.threads)
    if idle := [flag for flag in settings if path or flag not in embedder.get_params()]:
        cause = "--embedder-from" if path else f"--embedder {name}"
        raise InputError(f"--{idle[0].replace('_', '-')} has no effect with {cause}")
    show_progress(embedder.set_params(**settings), args)
    return FrozenEstimator(embedder) if path else embedder


def require_embedder(embedder: Any, name: str | None, path: str) -> None:
    """Refuse an `--embedder` that is not the saved one."""
    saved = "no embedder" if embedder is None else type(embedder).__name__.lower()
    if name not in (None, saved):
        raise InputError(f"--embedder is {name}, but {path} holds {saved}")


def show_progress(embedder: Any, args: argparse.Namespace) -> None:
    """Let a Doc2Vec show its progress, and keep to `--threads`."""
    if hasattr(embedder, "verbose"):
        embedder.set_params(verbose=True, threads=args.threads)


def _has_texts(args: argparse.Namespace) -> bool:
    return args.command == "embed" or args.text_column is not None or bool(embedder_arguments(args))


def sample_bags(bags: SomeBags, args: argparse.Namespace) -> SomeBags:
    """The sample that `--bags` and `--seed` ask for."""
    count = getattr(args, "sample", None)
    return bags if count is None else bags.sample(count, getattr(args, "seed", None) or Options.seed)


def load_problem(args: argparse.Namespace) -> "Problem":
    from mipsvm.problem import Problem

    return Problem(load_bags(args), **problem_arguments(args))
