"""Time hscredit's rule-set table on an in-memory table. Runs in the peer's separate environment."""

import json
import sys
import time

import pandas as pd
from hscredit.core.rules import Rule
from hscredit.report import ruleset_analysis


def main(path):
    frame, expressions = pd.read_parquet(path), json.load(sys.stdin)
    # One process, so that its CPU time covers all of the work. The first call is a warm-up.
    ruleset_analysis(frame.head(5000), list(map(Rule, expressions)), target="bad", n_jobs=1)
    start = time.process_time()
    table = ruleset_analysis(frame, list(map(Rule, expressions)), target="bad", n_jobs=1)
    cpu_seconds = time.process_time() - start
    # After the total, each rule has a row for its hits and one for the remaining rows.
    hit_counts = table["样本总数"].tolist()[1 : 2 * len(expressions) : 2]
    print(json.dumps({"cpu_seconds": cpu_seconds, "incremental_hits": hit_counts}))


if __name__ == "__main__":
    main(*sys.argv[1:])
