"""The panels of the window. They communicate only through the session, never with each other."""
