"""Self-contained HTML reports, and the drawings that they share with the dashboard."""
