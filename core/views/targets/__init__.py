"""The Targets tab: several targets or labels side by side."""
