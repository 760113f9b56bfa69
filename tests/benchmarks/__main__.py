"""Run the benchmarks: `scripts/benchmark [NAME ...]`. All data is seeded."""

import compileall
import os
import platform
import sys
from contextlib import ExitStack
from importlib import import_module

from tests.desktop import start_desktop

# Maps each benchmark name to its module, in which the function `benchmark_{name}` runs it.
BENCHMARKS = {
    "polars": "peers",
    "pandas": "peers",
    "hundred_million": "peers",
    "reading": "peers",
    "files": "feature_matrix",
    "steps": "feature_matrix",
    "bundle": "bundle",
    "slider": "window",
    "slices": "window",
    "handles": "window",
    "reloads": "window",
    "ranking": "arrays",
    "tasks": "arrays",
    "validation": "arrays",
    "targets": "targets",
    "reports": "exports",
    "rows_to_excel": "exports",
    "weak_spots_found": "diagnostics",
    "variables_beside_peers": "diagnostics",
    "rules_beside_peers": "rules",
    "strategy": "rules",
    "wide_tables": "diagnostics",
    "survival_beside_peers": "survival",
    "survival_coverage": "survival",
    "coverage": "intervals",
    "alarms": "alarm_rates",
    "skill": "skill_findings",
    "realistic_alarms": "alarm_rates",
}

if unknown_names := set(sys.argv[1:]) - BENCHMARKS.keys():
    sys.exit(f"Unknown: {', '.join(unknown_names)}. The benchmarks are: {', '.join(BENCHMARKS)}.")
# Installed packages are byte-compiled, so compile Scorelens too for a fair comparison.
for package in ("core", "gui"):
    compileall.compile_dir(package, quiet=1)
print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
with ExitStack() as stack:
    if sys.platform == "linux" and "DISPLAY" not in os.environ:
        os.environ["DISPLAY"] = stack.enter_context(start_desktop()).display
    for name in sys.argv[1:] or [name for name in BENCHMARKS if name != "bundle"]:
        print(f"\n## {name}", flush=True)
        getattr(import_module(f"tests.benchmarks.{BENCHMARKS[name]}"), f"benchmark_{name}")()
