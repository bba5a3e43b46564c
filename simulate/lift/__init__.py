"""From a recording to the work that it did, which does not depend on settings."""
