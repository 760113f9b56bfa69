"""Migration of a saved analysis to the current format, one version at a time.

Each step operates on plain JSON, and never changes once released.
"""

from collections.abc import Callable
from typing import Any

JsonObject = dict[str, Any]


def _migrate_from_version_1(document: JsonObject) -> None:
    """Upgrade `document` to version 2 in place.

    Version 1 had one group column, always with a baseline, and inferred less than later versions do.
    """
    analysis = document["analysis"]
    roles, choices = analysis.setdefault("roles", {}), analysis.setdefault("choices", {})
    column, selected_level, baseline = (
        roles.pop("group", None),
        choices.pop("group", None),
        choices.pop("baseline", None),
    )
    slicing: JsonObject = {"period": roles.pop("period", None) or "month"}
    if column is not None:
        slicing |= {"segments": [column], "unbinned": [column], "baseline": {"column": column, "level": baseline}}
        if selected_level is not None:
            slicing["where"] = [{"column": column, "operator": "=", "values": [selected_level]}]
    choices["slicing"] = slicing
    roles |= {"sample": "", "date": "", "fold": "", "settled": True}

    cutoffs = choices.setdefault("cutoffs", {})
    for cutoff in cutoffs.values():
        if cutoff["rule"] == "ks":
            cutoff["rule"] = "widest_gap"
    for model in roles.get("scores", ()):
        cutoffs.setdefault(model, {"rule": "half_or_widest_gap"})

    display, report = analysis.setdefault("display", {}), analysis.setdefault("report", {})
    # Version 1 reports included every table of every model.
    report["appendices"] = True
    if display.get("page") == "groups":
        display["page"] = "stability"
    if "groups" in report.get("omitted", ()):
        report["omitted"] = [*(key for key in report["omitted"] if key != "groups"), "segments", "stability"]


def _find_series_column(series: JsonObject, names: dict[str, str], references: dict[str, JsonObject]) -> str:
    """Return the source column of a version 2 series, which holds the display name at the time of recording.

    `names` and `references` are keyed by source column. A former display name is resolved by its reference.
    """
    name: str = series["model"]
    candidates = [
        column
        for column, reference in references.items()
        if all(reference.get(key) == series["reference"].get(key) for key in ("edges", "masses", "figures"))
    ]
    column = next((column for column, display_name in names.items() if display_name == name), name)
    if column not in candidates and len(candidates) == 1:
        return candidates[0]
    return column


def _append_series(history: list[JsonObject], series: JsonObject) -> None:
    """Append `series` to one model's `history`, or merge it into the series that a rename split it from."""
    for earlier_series in history:
        if all(earlier_series[key] == series[key] for key in ("outcome", "length", "reference")):
            periods = {period["name"]: period for period in (*earlier_series["periods"], *series["periods"])}
            earlier_series["periods"] = [periods[name] for name in sorted(periods)]
            return
    history.append(series)


def _rename_keys(record: JsonObject, new_keys: dict[str, str]) -> None:
    for old_key in new_keys.keys() & record.keys():
        record[new_keys[old_key]] = record.pop(old_key)


def _rename_version_2_model_keys(model_config: JsonObject) -> None:
    """Give the series and snapshots of one model the keys of version 3."""
    snapshots = [model_config.get("reference")]
    for series in filter(None, [*model_config.get("history", ()), model_config.get("opening_series")]):
        _rename_keys(series, {"yardstick": "primary_metric"})
        snapshots += [series["reference"], *series["periods"]]
    for snapshot in filter(None, snapshots):
        for record in (snapshot, *snapshot.get("variables", ()), *snapshot.get("variable_counts", {}).values()):
            _rename_keys(record, {"masses": "weight_sums", "figures": "metrics"})


def _keep_version_2_defaults(roles: JsonObject, choices: JsonObject) -> None:
    """Keep each model's own default threshold rule, four decimals, and the ranking by accuracy or by MAE."""
    choices["decimals"] = 4
    choices["shares_default_threshold_rule"] = False
    if choices.get("rank_by") is None:
        if roles.get("task") == "regression":
            choices["rank_by"] = "mae"
        elif roles.get("task") == "multiclass" or not roles.get("scores"):
            choices["rank_by"] = "accuracy"


def _migrate_version_2(document: JsonObject) -> None:
    """Move the dictionaries that version 2 keyed by display name into `choices.models`, keyed by source column."""
    analysis = document["analysis"]
    choices = analysis.setdefault("choices", {})
    names = analysis.setdefault("roles", {}).pop("names", {})
    columns = {name: column for column, name in names.items()}
    models: dict[str, JsonObject] = {column: {"display_name": name} for column, name in names.items() if name != column}

    choices["is_frozen"] = bool(choices.get("frozen"))
    values_by_field = {
        "cutoff": choices.pop("cutoffs", {}),
        "review_threshold": choices.pop("review_thresholds", {}),
        "psi_edges": choices.pop("bands", {}),
        "table_edges": choices.pop("table_edges", {}),
        "reference": choices.pop("frozen", {}) | document.pop("for_new_data", {}),
    }
    for field, values in values_by_field.items():
        for name, value in values.items():
            # `--name` left entries under the column's own name, which no model read any longer.
            if name in columns or name not in names:
                models.setdefault(columns.get(name, name), {})[field] = value

    references = {column: config["reference"] for column, config in models.items() if "reference" in config}
    for index, series in enumerate(choices.pop("history", ())):
        column = _find_series_column(series, names, references)
        series |= {"column": column, "model": names.get(column, column), "index": index}
        _append_series(models.setdefault(column, {}).setdefault("history", []), series)
    for series in choices.pop("opening_periods", ()):
        column = _find_series_column(series, names, references)
        models.setdefault(column, {})["opening_series"] = series | {"column": column}
    for model_config in models.values():
        _rename_version_2_model_keys(model_config)
    _rename_keys(choices, {"rival": "comparison_model"})
    choices["models"] = models
    _keep_version_2_defaults(analysis["roles"], choices)


# Each function upgrades a document from its version to the next.
_MIGRATIONS: dict[int, Callable[[JsonObject], None]] = {1: _migrate_from_version_1, 2: _migrate_version_2}
FORMAT_VERSION = max(_MIGRATIONS) + 1


def migrate(document: JsonObject, version: int) -> None:
    """Upgrade `document` in place from `version` to `FORMAT_VERSION`."""
    for source_version in range(version, FORMAT_VERSION):
        _MIGRATIONS[source_version](document)
    document["scorelens_analysis"] = FORMAT_VERSION
