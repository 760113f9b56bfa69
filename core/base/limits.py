"""Input size limits, above which Scorelens rejects the input. docs/files.md lists them."""

MAX_COLUMNS = 20_000
MAX_LINE_BYTES = 2 * 2**20
MAX_WORKBOOK_BYTES = 4 * 2**30
MAX_ARCHIVE_BYTES = 64 * 2**30
MAX_CLASSES = 5_000
MAX_GROUPS = 500
MAX_MODELS = 20
MAX_TARGETS = 500
MAX_RESAMPLES = 1_000_000
MAX_WEIGHT = 1e15
# Programs write the largest double to mean infinity, and sums of such numbers overflow.
MAX_MAGNITUDE = 1e300
