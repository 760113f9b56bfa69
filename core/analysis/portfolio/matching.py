"""Assign the files of a data directory to saved analyses, by name and then by columns."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from core.analysis.portfolio.file_names import DatedName, get_month
from core.base.concurrency import Progress
from core.base.messages import InputError
from core.files.directories import is_metadata_file
from core.files.errors import translate_io_errors
from core.files.inputs import open_inputs
from core.files.provenance import Provenance
from core.settings.saved_analysis import SavedAnalysis


@dataclass(frozen=True)
class Candidate:
    """A file that may hold an analysis's new data."""

    path: Path
    date: str  # From its name. Empty if that has none.

    @property
    def month(self) -> str:
        return get_month(self.date)


def list_directory(directory: Path) -> list[Path]:
    """Return the entries of `directory` in order of name, without hidden and temporary files."""
    with translate_io_errors(str(directory)):
        return sorted(path for path in directory.absolute().iterdir() if not is_metadata_file(Path(path.name)))


def is_original_data(saved: SavedAnalysis, path: Path, progress: Progress) -> bool:
    """Return True if `path` is, or is a copy of, a file on which `saved` was built."""
    if all(Path(source.path).name != path.name for source in saved.analysis.inputs.sources):
        return False
    with suppress(InputError):
        provenance = Provenance.from_inputs(saved.build_config_for_file(str(path)).inputs)
        return set(provenance.compute_digests(progress)) <= set(saved.sha256)
    return False


def _lacks_columns(saved: SavedAnalysis, path: Path, progress: Progress) -> bool:
    """Return True if `path` is readable, and lacks a model column of `saved`."""
    with suppress(InputError):
        table = open_inputs(saved.build_config_for_file(str(path)).inputs, progress)
        return not set(saved.analysis.roles.models) <= set(table.names)
    return False


def find_conflicts(saved: SavedAnalysis, candidate: Candidate, candidates: Sequence[Candidate]) -> list[Candidate]:
    """Return those of `candidates` that cover the same period as `candidate`, including itself.

    Files of different days complete one month, but only if their rows have dates.
    """
    same_month = [other for other in candidates if other.month == candidate.month]
    if not saved.analysis.roles.date or any(other.date == other.month for other in same_month):
        return same_month
    return [other for other in same_month if other.date == candidate.date]


def _match_names(saved: SavedAnalysis, names: Mapping[Path, DatedName]) -> list[Candidate]:
    """Return the files named like the data of `saved`, in chronological order with undated names last."""
    original = DatedName.from_file_name(saved.data_file_name)
    dates = {path: name.match_date(original) for path, name in names.items()}
    candidates = (Candidate(path, date) for path, date in dates.items() if date is not None)
    return sorted(candidates, key=lambda candidate: (not candidate.date, candidate.date))


def match_files(
    analyses: Mapping[Path, SavedAnalysis], data_paths: Sequence[Path], progress: Progress
) -> dict[Path, list[Candidate]]:
    """Return the candidates of each analysis.

    Columns decide only where names are ambiguous. A file whose columns suit no analysis stays a candidate, so that
    evaluating it reports the missing column.
    """
    names = {path: DatedName.from_file_name(path.name) for path in data_paths}
    matches = {path: _match_names(saved, names) for path, saved in analyses.items()}
    match_counts = Counter(candidate.path for candidates in matches.values() for candidate in candidates)
    suitable_paths: set[Path] = set()
    unsuitable: dict[Path, list[Candidate]] = {path: [] for path in analyses}
    for path, saved in analyses.items():
        for candidate in matches[path]:
            is_ambiguous = match_counts[candidate.path] > 1 or len(find_conflicts(saved, candidate, matches[path])) > 1
            if is_ambiguous and _lacks_columns(saved, candidate.path, progress):
                unsuitable[path].append(candidate)
            else:
                suitable_paths.add(candidate.path)
    for path, saved in analyses.items():
        suitable = [candidate for candidate in matches[path] if candidate not in unsuitable[path]]
        for candidate in unsuitable[path]:
            if candidate.path in suitable_paths or find_conflicts(saved, candidate, suitable):
                matches[path].remove(candidate)
    return matches
