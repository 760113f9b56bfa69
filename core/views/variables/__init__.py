"""The Variables tab: bins, information value and drift of each input variable."""
