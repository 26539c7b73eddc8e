"""What a person sees of a sensor network: drawings, the report and the demo."""
