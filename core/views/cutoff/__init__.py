"""The Cutoff tab: strategy charts, and the zone, band and threshold tables."""
