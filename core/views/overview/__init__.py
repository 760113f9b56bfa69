"""The Overview tab: performance charts for each task, the confusion matrix and the metric tables."""
