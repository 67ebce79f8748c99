"""The performance profile of Dolan and Moré: the share of cases proved within a factor of the fastest."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from solvers.summary import OURS, RACE, title


def draw_profile(rows: pd.DataFrame, path: Path) -> None:
    """One panel for each race in which two or more contestants ran and something was proved."""
    races = [
        (key, race)
        for key, race in rows[rows.verdict != "refused"].groupby(RACE, sort=False)
        if race.contestant.nunique() > 1 and (race.verdict == "proved").any()
    ]
    if not races:
        return
    names = sorted(rows.contestant.unique(), key=lambda name: (name != OURS, name))
    figure = Figure(figsize=(7.5, 4 * len(races)), layout="constrained")
    for axes, (key, race) in zip(figure.subplots(len(races), squeeze=False)[:, 0], races, strict=True):
        proof = race.seconds.where(race.verdict == "proved")
        factor = proof / proof.groupby(race.case).transform("min")
        end = 2 * factor.max()
        for name in filter(set(race.contestant).__contains__, names):
            own = factor[race.contestant == name]
            steps = np.r_[1, np.sort(own.dropna()), end]
            share = [(own <= step).mean() for step in steps]
            label = f"{name} ({own.count()} of {len(own)})"
            axes.step(steps, share, where="post", label=label, color=f"C{names.index(name)}", linewidth=2)
        axes.set(xscale="log", xlim=(0.9, end), ylim=(-0.02, 1.03))
        axes.set(xlabel="time, as a multiple of the fastest proof", ylabel="share of cases proved")
        axes.set_title(title(*key), parse_math=False)
        axes.grid(alpha=0.3)
        axes.legend(
            title="proved, of those not refused", loc="upper left", bbox_to_anchor=(1, 1), frameon=False
        )
    figure.savefig(path, dpi=120)
