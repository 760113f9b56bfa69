"""The Calibration tab: reliability diagram, decision curve and tests by grade."""
