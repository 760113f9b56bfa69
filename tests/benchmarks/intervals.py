"""The empirical coverage of the confidence intervals."""

from tests import coverage_simulation


def benchmark_coverage():
    coverage_by_design = {}
    for name, design in coverage_simulation.DESIGNS.items():
        coverage_by_design[name] = coverage_simulation.simulate_coverage(
            design, trial_count=100, resample_count=200
        ) | coverage_simulation.simulate_coverage(design, 1000)
    print("| Interval |", " | ".join(coverage_by_design), "|")
    for key in next(iter(coverage_by_design.values())):
        print(f"| {key} |", " | ".join(f"{coverage[key]:.1%}" for coverage in coverage_by_design.values()), "|")
    for date_count, correlation in ((60, 0.5), (365, 0.0), (365, 0.8)):
        coverage = coverage_simulation.simulate_time_series_coverage(date_count, correlation, 2000)
        print(f"Diebold–Mariano, {date_count} dates, autocorrelation {correlation}: {coverage:.1%}")
