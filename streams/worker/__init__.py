"""A Faust worker for any processor: checkpoints, dead letters and metrics are the same for all."""
