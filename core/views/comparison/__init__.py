"""The Compare tab: model ranking, paired tests and swap sets."""
