"""What results share: their base class, their footer and their tables."""
