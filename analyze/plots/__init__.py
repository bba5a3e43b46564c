"""Results as matplotlib plots (docs/guide.md). Each module draws one kind on the axes given."""
