"""The Stability tab: trends over samples and periods, alert status and monitoring history."""
