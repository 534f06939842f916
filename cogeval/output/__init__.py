"""CSV export, tables, figures and the HTML report. Reads tidy frames only."""
