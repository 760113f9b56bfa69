"""Statistics for the weak-spot search: a fast screen of all slices, and an exact test of the best few."""
