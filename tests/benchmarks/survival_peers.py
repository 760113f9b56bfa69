"""Time the survival peers on an in-memory table. Runs in their separate environment."""

import json
import sys
import time

import numpy as np
from lifelines.utils import concordance_index
from sksurv.metrics import concordance_index_censored, cumulative_dynamic_auc
from sksurv.util import Surv

_QUADRATIC_ROW_COUNT = 20_000


def _measure(function):
    start = time.process_time()
    return {"result": float(function()), "seconds": time.process_time() - start}


def main(path, horizon):
    with np.load(path) as table:
        durations, has_event, risks = table["durations"], table["has_event"], table["risks"]
    outcomes, head = Surv.from_arrays(has_event, durations), slice(_QUADRATIC_ROW_COUNT)
    measurements = {
        "auc": _measure(lambda: cumulative_dynamic_auc(outcomes, outcomes, risks, [float(horizon)])[0][0]),
        "c_index": _measure(lambda: concordance_index(durations, -risks, has_event)),
        "quadratic": _measure(lambda: concordance_index_censored(has_event[head], durations[head], risks[head])[0]),
    }
    print(json.dumps(measurements))


if __name__ == "__main__":
    main(*sys.argv[1:])
