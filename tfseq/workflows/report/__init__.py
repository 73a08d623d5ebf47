"""What a run found, as metrics.json and report.html."""
