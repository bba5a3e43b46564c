"""Workloads: their files and presets, and the runs and transcripts made from them."""
