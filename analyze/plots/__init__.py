"""Results as matplotlib plots (docs/plots.md). Each module draws one kind on the axes given."""
