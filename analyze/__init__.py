"""The world: transcripts, settings files, prices on disk, and results."""
