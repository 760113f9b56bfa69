"""On-screen rendering of charts. The only package that imports pyqtgraph."""
