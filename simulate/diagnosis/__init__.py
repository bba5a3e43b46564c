"""Where the money went: cache misses, carried tool results and shared prefixes."""
