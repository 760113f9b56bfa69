"""Read whole columns, profile them, and parse their labels, dates and levels."""
