"""Record the input files of a result, and detect whether they have changed."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from core.base.concurrency import Progress
from core.base.i18n import LazyString
from core.base.messages import InputError
from core.files.delta import LOG_DIRECTORY
from core.files.directories import is_metadata_file, list_files_recursively
from core.files.errors import translate_io_errors
from core.settings.analysis_config import Inputs, Source


def list_source_files(source: Source) -> list[Path]:
    """Return the files on which the rows of `source` depend; none for pasted text."""
    path = Path(source.path)
    if source.pasted is not None:
        return []
    if not path.is_dir():
        return [path]
    return [
        file
        for file in list_files_recursively(path)
        if file.parent.name == LOG_DIRECTORY or not is_metadata_file(file.relative_to(path))
    ]


def _stat_input_files(inputs: Inputs) -> dict[Path, tuple[int, int]]:
    """Return (size, modification time in ns) for each existing input file, keyed by path."""
    file_stats = {}
    for source in inputs.sources:
        with translate_io_errors(Path(source.path).name):
            for file in list_source_files(source):
                with suppress(FileNotFoundError):
                    status = file.stat()
                    file_stats[file] = (status.st_size, status.st_mtime_ns)
    return file_stats


@dataclass(frozen=True)
class Provenance:
    """The size and modification time of each input file when it was opened."""

    inputs: Inputs
    file_stats: dict[Path, tuple[int, int]]

    @classmethod
    def from_inputs(cls, inputs: Inputs) -> Provenance:
        return cls(inputs, _stat_input_files(inputs))

    @property
    def is_current(self) -> bool:
        """Whether no input file has changed. An unreachable file, as on a dropped network share, has changed."""
        try:
            return _stat_input_files(self.inputs) == self.file_stats
        except InputError:
            return False

    def require_current(self) -> None:
        """Raise InputError if an input file was changed, added or removed since it was opened."""
        if _stat_input_files(self.inputs) != self.file_stats:
            raise InputError(LazyString("The data file has changed or vanished since it was read. Reload it first."))

    @cached_property
    def _digest_cache(self) -> dict[Source, str]:
        return {}

    def compute_digests(self, progress: Progress) -> list[str]:
        """Return the cached SHA-256 of each source. A directory's covers its files' bytes in name order."""
        for source in self.inputs.sources:
            if source not in self._digest_cache:
                self.require_current()
                with translate_io_errors(Path(source.path).name):
                    self._digest_cache[source] = _compute_digest(source, progress)
        return [self._digest_cache[source] for source in self.inputs.sources]


def _compute_digest(source: Source, progress: Progress) -> str:
    import hashlib

    digest, bytes_read = hashlib.sha256((source.pasted or "").encode()), 0
    files = list_source_files(source)
    total_bytes = max(sum(file.stat().st_size for file in files), 1)
    for file in files:
        with file.open("rb") as stream:
            while block := stream.read(2**22):
                digest.update(block)
                bytes_read += len(block)
                progress.report(LazyString("Computing checksums"), bytes_read / total_bytes)
    return digest.hexdigest()
