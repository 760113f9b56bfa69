"""The session, its background jobs and the preferences."""
