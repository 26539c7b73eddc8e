"""What a person touches: command line, settings, report, dashboard and demo."""
