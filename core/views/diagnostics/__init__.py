"""Tables and text for diagnostics: weak spots, data quality issues and the causes of drift."""
