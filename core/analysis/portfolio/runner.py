"""Apply each saved analysis of a directory to its new files, and add them to its history.

Files are evaluated one at a time and each is saved atomically, so an interrupted run keeps every finished month.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path

from core.analysis.diagnostics.precompute import prepare_report
from core.analysis.findings.finding import Finding
from core.analysis.findings.status import compute_overall_status
from core.analysis.grouping import get_period_start
from core.analysis.monitoring.alerts import (
    DATA_QUALITY_RULE,
    OBSERVED_EXPECTED_RULE,
    evaluate_alert_rules,
    get_overall_level,
)
from core.analysis.monitoring.measurements import EXPECTED_EVENT_RATE
from core.analysis.persistence.file_month import detect_month
from core.analysis.persistence.reference_protection import is_same_distribution
from core.analysis.persistence.saving import add_to_history
from core.analysis.pipeline import Analysis, run_analysis
from core.analysis.portfolio.file_names import get_month
from core.analysis.portfolio.matching import Candidate, find_conflicts, is_original_data, list_directory, match_files
from core.analysis.portfolio.results import STATUS_ORDER, Failure, ModelStatus, PeriodStatus, Portfolio
from core.analysis.target_selection import iter_other_targets
from core.base import crash_log
from core.base.concurrency import Cancelled, Progress
from core.base.formatting import override_decimals
from core.base.i18n import Domain, LazyString, override_locale
from core.base.messages import INTERNAL_ERROR, OUT_OF_MEMORY, InputError, format_name_list
from core.settings.evaluation_config import EvaluationConfig, MonitoringHistory
from core.settings.saved_analysis import ANALYSIS_SUFFIX, SavedAnalysis, read_saved_analysis

# A finding refers to its rows, so it is formatted before the next file is read.
type FindingFormatter = Callable[[Finding], str]
# A period with a smaller share of the rows of a file's largest one holds stray rows, and is not reported as new.
_MIN_PERIOD_SHARE = 0.1


def _get_stored_periods(config: EvaluationConfig, model: str) -> dict[str, PeriodStatus]:
    """Return the status of each period in the history of `model`, preferring series of its current reference."""
    model_config = config.get_model_config(model)
    earlier_periods: dict[str, PeriodStatus] = {}
    current_periods: dict[str, PeriodStatus] = {}
    for series in model_config.history:
        is_current = is_same_distribution(model_config.reference, series.reference)
        periods = current_periods if is_current else earlier_periods
        is_active = model_config.reference is not None and series.outcome == model_config.reference.outcome
        other_target = "" if is_active else series.target
        for period in series.periods:
            alerts = evaluate_alert_rules(period, series.reference, config.limits)
            if other_target and EXPECTED_EVENT_RATE not in period.metrics:
                # A probability is calibrated to one target, so a rarer one would breach this limit in every period.
                alerts = [alert for alert in alerts if alert.rule is not OBSERVED_EXPECTED_RULE]
            level = get_overall_level(alerts)
            # A broken feed comes first, since it may cause the other alarms.
            alerts.sort(key=lambda alert: alert.rule is not DATA_QUALITY_RULE)
            worst_alert = next((alert for alert in alerts if alert.level is level and level.is_alarm), None)
            entry = PeriodStatus(period.name, level, worst_alert=worst_alert, other_target=other_target)
            # Each target has its own series.
            entries = (periods.get(period.name, entry), entry)
            periods[period.name] = min(
                entries, key=lambda other: (STATUS_ORDER.index(other.status), other.other_target)
            )
    return earlier_periods | current_periods


def _list_file_periods(analysis: Analysis, history: MonitoringHistory) -> list[str]:
    """Return the names of the periods of `history` that hold the rows of `analysis`, which has been added to it."""
    grouping = analysis.evaluator.grouping
    if row_counts := {str(group.name): group.subset.row_count for group in grouping.dated_periods}:
        return [name for name, count in row_counts.items() if count >= _MIN_PERIOD_SHARE * max(row_counts.values())]
    series = history[-1]
    if month := detect_month(analysis.file_name, series.reference.name):
        return [month]
    same_size = [period for period in series.periods if period.rows == grouping.overall_group.subset.case_count]
    return [(same_size or series.periods)[-1].name]


def _iter_file_statuses(
    analysis: Analysis, config: EvaluationConfig, model: str, format_finding: FindingFormatter
) -> Iterator[PeriodStatus]:
    """Yield the status in `config` of each period of `analysis`, with the worst finding if that applies to it."""
    stored_periods = _get_stored_periods(config, model)
    history = config.get_model_config(model).history
    names = [name for name in _list_file_periods(analysis, history) if name in stored_periods]
    for name in names:
        entry = replace(stored_periods[name], data_path=Path(analysis.config.inputs.main.path))
        finding = None
        if entry.worst_alert and not entry.other_target:
            finding = compute_overall_status(analysis.evaluator, model).worst_finding
        if finding and (len(names) == 1 or any(group.name == name for group in finding.groups)):
            with override_locale(None, analysis.domain), override_decimals(analysis.config.choices.decimals):
                entry = replace(entry, text=format_finding(finding))
        yield entry


@dataclass
class _AnalysisRun:
    """The evaluation of one saved analysis on each of its files."""

    path: Path
    saved: SavedAnalysis
    format_finding: FindingFormatter
    entries: dict[str, list[PeriodStatus]] = field(default_factory=dict)  # By model.
    domain: Domain = "general"
    months: set[str] = field(default_factory=set)  # Of the files, by their names or else by their rows.
    undated_month: str = ""  # When a file with no month in its name or rows was last modified.

    def __post_init__(self) -> None:
        self.entries = {model: [] for model in self.saved.for_new_data}

    def add_failure(self, month: str, failure: Failure, text: LazyString) -> None:
        for entries in self.entries.values():
            entries.append(PeriodStatus(month or None, failure, text))

    def _add_file(self, data_path: Path, progress: Progress) -> None:
        config = self.saved.build_config_for_file(str(data_path))
        if config.choices.slicing.period not in ("day", "week"):
            # A history has no longer periods than months.
            grouping_config = replace(config.choices.slicing, period="month")
            config = replace(config, choices=replace(config.choices, slicing=grouping_config))
        analysis = run_analysis(config, progress)
        prepare_report(analysis.evaluator, progress)
        update = add_to_history(analysis, self.path, progress)
        self.saved = self.saved.with_choices(self.saved.analysis.choices.with_history(update.history))
        self.domain = analysis.domain
        history_config = self.saved.analysis.choices
        # A model may belong to another target only, as in multi-label data. The active target takes precedence.
        target_analyses = (*iter_other_targets(analysis), analysis)
        analysis_by_model = {model: target for target in target_analyses for model in target.evaluator.models}
        for model, entries in self.entries.items():
            file_entries = []
            if model in analysis_by_model:
                statuses = _iter_file_statuses(analysis_by_model[model], history_config, model, self.format_finding)
                file_entries = list(statuses)
            if not file_entries:
                text = LazyString("“{file}” has no rows of this model.", file=data_path.name)
                file_entries = [PeriodStatus(None, Failure.NO_DATA, text)]
            names = {entry.period for entry in file_entries}
            entries[:] = [entry for entry in entries if entry.period not in names or not entry.data_path] + file_entries

    def _record_months(self, candidate: Candidate) -> None:
        """Record the months of the rows of `candidate`, or else its modification month, if its name has no date."""
        if candidate.date:
            return
        entries = (entry for entries in self.entries.values() for entry in entries if entry.data_path == candidate.path)
        if months := set(filter(_is_month, (get_month(entry.period or "") for entry in entries))):
            self.months |= months
        else:
            self.undated_month = f"{date.fromtimestamp(candidate.path.stat().st_mtime):%Y-%m}"

    def add_candidate(self, candidate: Candidate, progress: Progress) -> None:
        """Add the file of `candidate` to the history, or record why that failed."""
        try:
            self._add_file(candidate.path, progress)
            self._record_months(candidate)
            return
        except Cancelled:
            raise
        except InputError as error:
            problem = error.text
        except MemoryError:
            problem = OUT_OF_MEMORY
        except Exception as exception:
            log_text = crash_log.write_log_entry(crash_log.format_traceback(exception))
            problem = LazyString("{sentence} {next}", sentence=INTERNAL_ERROR, next=log_text)
        if candidate.path.name not in str(problem):
            problem = LazyString("“{file}”: {problem}", file=candidate.path.name, problem=problem)
        self.add_failure(candidate.month, Failure.ERROR, problem)

    def add_candidates(self, candidates: Sequence[Candidate], progress: Progress) -> None:
        """Add each file of `candidates` that is alone in its period."""
        self.months.update(filter(_is_month, (candidate.month for candidate in candidates)))
        for index, candidate in enumerate(candidates):
            conflicts = find_conflicts(self.saved, candidate, candidates)
            if len(conflicts) == 1:
                self.add_candidate(candidate, progress.create_subtask(index, len(candidates)))
            elif candidate is conflicts[0]:
                text = LazyString(
                    "Several files could be this period's data: {files}. Keep only one of them.",
                    files=format_name_list(conflict.path.name for conflict in conflicts),
                )
                self.add_failure(candidate.month, Failure.ERROR, text)

    def check_latest_month(self, candidates: Sequence[Candidate], latest_month: str) -> None:
        """Record a failure unless one of `candidates` can hold `latest_month`."""
        newest_month = max((*self.months, self.undated_month))
        has_other_period = any(candidate.date and not _is_month(candidate.month) for candidate in candidates)
        if not candidates or ("" < newest_month < latest_month and not has_other_period):
            text = LazyString("No new file is named like “{file}”.", file=self.saved.data_file_name)
            self.add_failure(latest_month, Failure.NO_DATA, text)

    def iter_model_statuses(self) -> Iterator[ModelStatus]:
        config = self.saved.analysis.choices
        for model, entries in self.entries.items():
            yield ModelStatus(
                self.path,
                model,
                sorted(entries, key=lambda entry: get_period_start(entry.period)),
                list(_get_stored_periods(config, model).values()),
                config.get_model_config(model).history,
                config.limits,
                self.domain,
            )


def _is_month(period: str) -> bool:
    return period.partition("-")[2].isdigit()


def _read_analyses(directory: Path, progress: Progress) -> tuple[dict[Path, SavedAnalysis], list[ModelStatus]]:
    """Return the analyses of `directory` that can be monitored, and an error status for each of the others."""
    analyses, failures = {}, []
    for path in list_directory(directory):
        if path.suffix.lower() != ANALYSIS_SUFFIX:
            continue
        progress.report(LazyString("Working"))
        try:
            saved = read_saved_analysis(path)
            if not saved.for_new_data:
                raise InputError(LazyString("“{file}” has no frozen reference. Save it with one.", file=path.name))
            analyses[path] = saved
        except InputError as error:
            failures.append(ModelStatus(path, None, [PeriodStatus(None, Failure.ERROR, error.text)]))
    if not (analyses or failures):
        raise InputError(LazyString("The folder “{folder}” holds no saved analysis.", folder=str(directory)))
    return analyses, failures


def _create_analysis_progress(progress: Progress, path: Path, index: int, count: int) -> Progress:
    """Return the `Progress` of analysis `index` of `count`, whose stage is always the name of its file."""
    stage = LazyString("{name} ({number} of {count})", name=path.stem, number=index + 1, count=count)
    return Progress(lambda _stage, fraction: progress.report(stage, (index + (fraction or 0)) / count))


def run_portfolio(
    analysis_directory: Path, data_directory: Path, format_finding: FindingFormatter, progress: Progress
) -> Portfolio:
    """Add the files of `data_directory` to the analyses in `analysis_directory`, and return each model's status.

    Raise InputError only if a directory is unreadable or holds no analysis. Other errors become a model's status.
    """
    analyses, models = _read_analyses(analysis_directory, progress)
    data_paths = [path for path in list_directory(data_directory) if path.suffix.lower() != ANALYSIS_SUFFIX]
    matches = match_files(analyses, data_paths, progress)
    matched_paths = {candidate.path for candidates in matches.values() for candidate in candidates}
    for path, saved in analyses.items():
        matches[path] = [other for other in matches[path] if not is_original_data(saved, other.path, progress)]
    runs = [_AnalysisRun(path, saved, format_finding) for path, saved in analyses.items()]
    for index, run in enumerate(runs):
        run.add_candidates(matches[run.path], _create_analysis_progress(progress, run.path, index, len(runs)))
    latest_month = max((month for run in runs for month in run.months), default="")
    for run in runs:
        run.check_latest_month(matches[run.path], latest_month)
        models += run.iter_model_statuses()
    models.sort(key=lambda model: (STATUS_ORDER.index(model.current.status), model.analysis_path))
    return Portfolio(models, sorted(matched_paths), [path for path in data_paths if path not in matched_paths])
