"""The Segments tab: metrics by segment and by cross-validation fold."""
