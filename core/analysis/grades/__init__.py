"""Validation of rating grades: calibration by grade, and migration between periods."""
