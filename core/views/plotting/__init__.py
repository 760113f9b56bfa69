"""Building blocks that the charts of all tabs share: colours, series, histograms and curve decimation."""
