"""Accuracy and speed of the traffic method."""
