"""Statistical functions on arrays, independent of datasets and settings."""
