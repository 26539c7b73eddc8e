"""Pixels and files to tracks."""
