"""The saved analysis: all settings and no rows, as versioned JSON. docs/reports.md describes the format."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from core.base import limits
from core.base.i18n import LazyString
from core.base.messages import InputError
from core.settings.analysis_config import AnalysisConfig, Inputs
from core.settings.demos import DEMO_DIRECTORY
from core.settings.evaluation_config import (
    MAX_POSITIVE,
    MIN_POSITIVE,
    Cutoff,
    CutoffRule,
    EvaluationConfig,
    MonitoringSeries,
    Snapshot,
)
from core.settings.migrations import FORMAT_VERSION, migrate

ANALYSIS_SUFFIX = ".scorelens"


@dataclass(frozen=True)
class _VersionHeader:
    scorelens_analysis: int


@dataclass(frozen=True)
class SavedAnalysis(_VersionHeader):
    """The content of a .scorelens file. `for_new_data` holds each model's frozen reference."""

    analysis: AnalysisConfig
    sha256: tuple[str, ...]  # The digest of each source, in order.

    @property
    def for_new_data(self) -> Mapping[str, Snapshot]:
        """The stored references, keyed by display name."""
        return self.analysis.choices.collect_values(lambda config: config.reference)

    @property
    def data_file_name(self) -> str:
        return Path(self.analysis.inputs.main.path).name

    def build_config_for_file(self, path: str) -> AnalysisConfig:
        """The same settings on other data, with whatever was frozen in force.

        Files that were joined or appended to the old data say nothing about the new, nor does a look at one of its
        samples or periods. Under a reference the filter is that of the reference, whatever was in view when saving.
        """
        config, inputs, roles = self.analysis.choices, self.analysis.inputs, self.analysis.roles
        cutoffs = {
            model: Cutoff(CutoffRule.FIXED, snapshot.threshold)
            for model, snapshot in self.for_new_data.items()
            if snapshot.threshold is not None
        }
        grouping_config = config.slicing
        partition_columns = {
            roles.sample,
            roles.date,
            roles.fold,
            grouping_config.baseline and grouping_config.baseline.column,
        }
        conditions = tuple(
            condition for condition in grouping_config.where if condition.column not in partition_columns
        )
        if reference := next(iter(self.for_new_data.values()), None):
            conditions = reference.where
        grouping_config = replace(
            grouping_config, where=conditions, headline=None, period=grouping_config.period or "month"
        )
        config = replace(config.with_model_cutoffs(cutoffs), is_frozen=bool(self.for_new_data), slicing=grouping_config)
        inputs = Inputs(replace(inputs.main, path=path), id=inputs.id)
        return replace(self.analysis, inputs=inputs, choices=config).with_new_data()

    def with_choices(self, config: EvaluationConfig) -> SavedAnalysis:
        return replace(self, analysis=replace(self.analysis, choices=config))

    def _with_paths(self, convert: Callable[[str], str]) -> SavedAnalysis:
        """Return a copy with `convert` applied to every source path and to the report template's path."""
        inputs = self.analysis.inputs.with_sources(lambda source: replace(source, path=convert(source.path)))
        report = self.analysis.report
        if report.template:
            report = replace(report, template=convert(report.template))
        return replace(self, analysis=replace(self.analysis, inputs=inputs, report=report))

    def to_json(self, path: Path) -> bytes:
        """Serialise for the file at `path`, with data paths relative to its directory."""

        def make_relative(data_path: str) -> str:
            absolute_path, directory = Path(data_path).absolute(), path.absolute().parent
            # Windows has no relative path from one drive to another.
            if absolute_path.drive != directory.drive:
                return absolute_path.as_posix()
            return Path(os.path.relpath(absolute_path, directory)).as_posix()

        return msgspec.json.format(msgspec.json.encode(self._with_paths(make_relative))) + b"\n"


def _resolve_data_path(data_path: Path) -> str:
    """Normalise `data_path`, redirecting a missing bundled sample to the current samples directory.

    The samples move with the program, and a single-file build unpacks them again at each start.
    """
    if (
        data_path.parts[-3:-1] == ("resources", "samples")
        and not data_path.exists()
        and (DEMO_DIRECTORY / data_path.name).exists()
    ):
        data_path = DEMO_DIRECTORY / data_path.name
    return os.path.normpath(data_path)


def _validate_snapshot(snapshot: Snapshot) -> None:
    band_count = len(snapshot.classes) or len(set(snapshot.edges)) + 1
    if len(snapshot.weight_sums) != band_count + 1 or len(snapshot.event_rates) not in (0, band_count):
        raise ValueError(f"the lengths of weight_sums and event_rates do not match the {band_count} bands")
    counts = [*snapshot.weight_sums, snapshot.rows, snapshot.cases]
    for variable in snapshot.variables:
        counts += [*variable.weight_sums, variable.cases]
    for variable_period in snapshot.variable_counts.values():
        counts += variable_period.weight_sums
    if any(count and not MIN_POSITIVE < count < MAX_POSITIVE for count in counts):
        raise ValueError(f"weight_sums, rows and cases must be 0 or between {MIN_POSITIVE} and {MAX_POSITIVE}")
    if not all(0 <= (fraction or 0) <= 1 for fraction in (snapshot.flagged, *snapshot.event_rates)):
        raise ValueError("flagged and event_rates must be between 0 and 1")
    # A mean error can be twice the largest accepted number.
    if any(abs(value) > 2 * limits.MAX_MAGNITUDE for value in snapshot.metrics.values()):
        raise ValueError(f"a value in metrics exceeds {2 * limits.MAX_MAGNITUDE} in magnitude")


def _validate_series(series: MonitoringSeries) -> None:
    if not series.periods:
        raise ValueError("periods is empty in a series of the history")
    _validate_snapshot(series.reference)
    bin_counts = {variable.bins.column: variable.bins.bin_count for variable in series.reference.variables}
    parts = [part for period in series.periods for part in period.parts]
    for period in (*series.periods, *parts):
        if period.daily_rows and period.event_rates and len(period.labeled_weight_sums) != len(period.event_rates):
            raise ValueError(f"period {period.name}: labeled_weight_sums and event_rates differ in length")
        _validate_snapshot(period)
        if any(
            len(variable_period.weight_sums) != bin_counts.get(name)
            for name, variable_period in period.variable_counts.items()
        ):
            raise ValueError("variable_counts do not match the reference's bins")


def _parse_saved_analysis(text: str, file_name: str) -> SavedAnalysis:
    """Decode, migrate and validate the JSON `text`. `file_name` is used in error messages."""
    version = msgspec.json.decode(text, type=_VersionHeader).scorelens_analysis
    if version > FORMAT_VERSION:
        raise InputError(LazyString("“{file}” was saved by a newer Scorelens. Update to open it.", file=file_name))
    document = msgspec.json.decode(text)
    try:
        migrate(document, version)
    except (LookupError, TypeError, AttributeError) as error:
        # Migration runs before the document's schema has been validated.
        raise ValueError(repr(error)) from None
    saved = msgspec.convert(document, SavedAnalysis)
    for config in saved.analysis.choices.models.values():
        for reference in filter(None, (config.reference, *config.other_references)):
            _validate_snapshot(reference)
        for series in filter(None, (*config.history, config.opening_series, *config.other_opening_series)):
            _validate_series(series)
    return saved


def read_saved_analysis(path: Path) -> SavedAnalysis:
    """Read an analysis of any format version, and return it in the current format with absolute paths.

    Raises `InputError` if the file is unreadable, invalid, or from a newer version.
    """
    try:
        saved = _parse_saved_analysis(path.read_text("utf-8-sig"), path.name)
    except OSError as error:
        raise InputError(
            LazyString("“{file}” could not be read: {detail}", file=path.name, detail=error.strerror)
        ) from None
    except (msgspec.DecodeError, ValueError) as error:
        text = LazyString(
            "“{file}” is damaged, or is not a saved analysis: {detail}", file=path.name, detail=str(error)
        )
        raise InputError(text) from None
    return saved._with_paths(lambda data_path: _resolve_data_path(path.absolute().parent / data_path))
