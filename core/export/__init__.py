"""Export reports, figures, JSON and rows."""
