"""The desktop user interface, built with PySide6."""
