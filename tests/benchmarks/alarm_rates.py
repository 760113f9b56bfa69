"""False alarm rates on correct models, and detection rates for injected faults."""

from tests import fault_injection
from tests.fault_injection import GroupDesign
from tests.realistic_tables import SCENARIOS

GROUP_DESIGNS = {
    "3,000 rows": GroupDesign(None, 1, 3000),
    "24 months of 100": GroupDesign("month", 24, 100),
    "24 months of 2,000": GroupDesign("month", 24, 2000),
    "24 months of the same 500": GroupDesign("month", 24, 500, has_recurring_ids=True),
    "8 segments of 100": GroupDesign("shop", 8, 100),
    "8 segments of 300": GroupDesign("shop", 8, 300),
    "8 segments of 2,000": GroupDesign("shop", 8, 2000),
}
FAULTS_BY_GENERATOR = {
    fault_injection.generate_probabilities: ("level", "gross level", "slope", "bend", "drop", "gross drop", "shift"),
    fault_injection.generate_undersampled_negatives: (),
    fault_injection.generate_labels: ("drop",),
    fault_injection.generate_proportional_errors: ("level", "drop"),
    fault_injection.generate_poisson_like_errors: ("level", "drop"),
    fault_injection.generate_heavy_tailed_errors: (),
}


def _is_applicable(fault, design):
    """Return True if `fault` can be injected into `design`.

    A drop needs other groups to compare with, and a shift needs a reference period. A slope or bend affects all rows.
    """
    fault_type = fault and fault.split()[-1]
    required_columns = {"drop": ("month", "shop"), "shift": ("month",), "slope": (None,), "bend": (None,)}
    return design.column in required_columns.get(fault_type, [design.column])


def _format_rate(generator, design, fault, trial_count):
    """Simulate `trial_count` reports and format the share that raise an alarm.

    Below 80% detection, append the share that miss the fault without warning that the sample is too small.
    """
    if not _is_applicable(fault, design):
        return ""
    result_counts = fault_injection.count_trial_results(generator, design, fault, trial_count)
    if not fault:
        return f"{result_counts['found'] / trial_count:.1%}"
    silent_miss_text = (
        f" ({result_counts['silent'] / trial_count:.0%})" if result_counts["found"] < 0.8 * trial_count else ""
    )
    return f"{result_counts['found'] / trial_count:.0%}{silent_miss_text}"


def print_rate_row(generator, fault, trial_count):
    cells = (_format_rate(generator, design, fault, trial_count) for design in GROUP_DESIGNS.values())
    print(f"| {generator.__name__.removeprefix('generate_')} | {fault or 'none'} |", " | ".join(cells), "|", flush=True)


def benchmark_alarms(sound_trial_count=30, fault_trial_count=20):
    print("| Task | Fault |", " | ".join(GROUP_DESIGNS), "|")
    for generator, faults in FAULTS_BY_GENERATOR.items():
        print_rate_row(generator, None, sound_trial_count)
        for fault in faults:
            print_rate_row(generator, fault, fault_trial_count)


def benchmark_realistic_alarms(sound_trial_count=60, fault_trial_count=20):
    print("| Table | Sound reports accused | Faults found | Dated to within a month |")
    for name, scenario in SCENARIOS.items():
        accused_rate = scenario.count_accusations(sound_trial_count) / sound_trial_count
        found_rate, dated_rate = (count / fault_trial_count for count in scenario.count_detections(fault_trial_count))
        dated_text = f"{dated_rate:.0%}" if scenario.fault_start else ""
        print(f"| {name} | {accused_rate:.0%} | {found_rate:.0%} | {dated_text} |", flush=True)
