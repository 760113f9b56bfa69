"""One small table in every format that Scorelens reads."""

import shutil
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyreadstat
from pyarrow import feather, orc

from tests.core.loading import make_scored_rows

FIXTURES = Path(__file__).parent / "fixtures"
ROWS = make_scored_rows(50)
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path),
    "txt": lambda frame, path: path.write_text(frame.to_string(index=False)),
    "xlsx": lambda frame, path: frame.to_excel(path),
    "ods": lambda frame, path: frame.to_excel(path, index=False, engine="odf"),
    "parquet": lambda frame, path: frame.astype({"label": "category"}).to_parquet(path, row_group_size=7),
    "feather": lambda frame, path: feather.write_feather(pa.Table.from_pandas(frame.astype({"label": bool})), path),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "jsonl.gz": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "json": lambda frame, path: frame.to_json(path, orient="records", indent=1),
    "orc": lambda frame, path: orc.write_table(pa.Table.from_pandas(frame), path),
    "sav": pyreadstat.write_sav,
    "dta": pyreadstat.write_dta,
    "xpt": pyreadstat.write_xport,
    "csv.gz": lambda frame, path: frame.to_csv(path),
    "csv.zip": lambda frame, path: frame.to_csv(path),
    # pandas cannot write these, so the same synthetic rows were saved by LibreOffice, pyxlsbwriter and ReadStat.
    **dict.fromkeys(("xls", "xlsb", "sas7bdat"), lambda _frame, path: shutil.copy(FIXTURES / path.name, path)),
}


def write_sample_table(suffix, directory):
    """Write `ROWS` to `directory` in the format of `suffix`, and return the path."""
    WRITERS[suffix](pd.DataFrame(ROWS, columns=["label", "score"]), path := directory / f"scored.{suffix}")
    return path
