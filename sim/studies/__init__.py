"""Plans, runs, verdicts and reports. Knows no particular world."""
