"""Build a dataset from columns and their roles, recording every excluded row."""
