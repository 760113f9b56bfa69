"""The charts, tables and sentences about forecasts: over time, by lead time and by series."""
