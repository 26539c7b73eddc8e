"""Accuracy and CPU cost of tracking, beside the peers. Run `python -m benchmarks.tracking`."""
