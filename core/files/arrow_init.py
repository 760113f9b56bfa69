"""Initialise Arrow without importing pandas.

Arrow imports pandas when it builds its first array, only to test for a Series. Most files never need pandas, and
importing it would lengthen start-up by 40%. The first array is therefore built while the import is blocked. Arrow
retries the import when it is given a DataFrame.
"""

import sys

import pyarrow as pa


class _PandasImportBlocker:
    def find_spec(self, name: str, *_args: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def initialize_arrow() -> None:
    """Build Arrow's first array while importing pandas is blocked."""
    sys.meta_path.insert(0, finder := _PandasImportBlocker())
    try:
        pa.array([])
    finally:
        sys.meta_path.remove(finder)
