"""Time a peer library on an in-memory table. Runs in the peers' separate environment."""

import json
import sys
import time
from functools import partial

import numpy as np
import pandas as pd


def _run_pysubgroup(frame, _bins, create_algorithm):
    """Return the best subgroup by mean squared error, of up to two conditions on deciles and levels."""
    import pysubgroup as ps

    table = frame.drop(columns=["bad", "pd"]).assign(loss=(frame["bad"] - frame["pd"]) ** 2)
    selectors = ps.create_selectors(table, nbins=10, ignore=["loss"])
    task = ps.SubgroupDiscoveryTask(table, ps.NumericTarget("loss"), selectors, ps.StandardQFNumeric(0.5), 5, depth=2)
    return str(create_algorithm(ps).execute(task).to_descriptions()[0][1])


def _split_samples(frame):
    return frame[frame["sample"] == "train"], frame[frame["sample"] == "oot"]


def _run_toad(frame, bins):
    """Return (IV, PSI) for each variable in `bins`, computed with toad."""
    import toad

    combiner = toad.transform.Combiner()
    combiner.set_rules(
        {
            name: [[level] for level in rule] if isinstance(rule[0], str) else [*rule, np.nan]
            for name, rule in bins.items()
        }
    )
    reference, current = (combiner.transform(subset[[*bins, "bad"]]) for subset in _split_samples(frame))
    psi = toad.metrics.PSI(current[list(bins)], reference[list(bins)])
    return [(toad.stats.IV(current[name], current["bad"], method="step", n_bins=1000), psi[name]) for name in bins]


def _run_optbinning(frame, bins):
    """Return (IV, PSI) for each variable in `bins`, from optbinning's table per sample with fixed splits."""
    from optbinning import OptimalBinning

    iv_psi_pairs, samples = [], _split_samples(frame)
    for name, rule in bins.items():
        is_text, tables = isinstance(rule[0], str), []
        for subset in samples:
            binning = OptimalBinning(
                dtype="categorical" if is_text else "numerical",
                user_splits=np.array([[level] for level in rule], object) if is_text else rule,
                user_splits_fixed=[True] * len(rule),
                monotonic_trend=None,
                split_digits=None,
            )
            table = binning.fit(subset[name].to_numpy(), subset["bad"].to_numpy()).binning_table
            tables.append(table.build(add_totals=False).query("Count > 0"))
        reference, current = (table.set_index(table["Bin"].astype(str))["Count (%)"] for table in tables)
        iv_psi_pairs.append((tables[1]["IV"].sum(), ((current - reference) * np.log(current / reference)).sum()))
    return iv_psi_pairs


PEERS = {
    "pysubgroup_apriori": partial(_run_pysubgroup, create_algorithm=lambda ps: ps.Apriori()),
    "pysubgroup_depth_first": partial(_run_pysubgroup, create_algorithm=lambda ps: ps.DFS(ps.BitSetRepresentation)),
    "pysubgroup_beam": partial(_run_pysubgroup, create_algorithm=lambda ps: ps.BeamSearch()),
    "toad": _run_toad,
    "optbinning": _run_optbinning,
}


def main(name, path):
    frame, bins, durations = pd.read_parquet(path), json.load(sys.stdin), []
    frame = frame.astype({column: object for column in frame if not pd.api.types.is_numeric_dtype(frame[column])})
    PEERS[name](frame.sample(5000, random_state=0), bins)  # A warm-up run, so that imports are not timed.
    while len(durations) < 3 and sum(wall_seconds for wall_seconds, _cpu_seconds in durations) < 10:
        start = time.perf_counter(), time.process_time()
        result = PEERS[name](frame, bins)
        durations.append((time.perf_counter() - start[0], time.process_time() - start[1]))
    print(json.dumps({"seconds": np.min(durations, axis=0).tolist(), "result": result}))


if __name__ == "__main__":
    main(*sys.argv[1:])
