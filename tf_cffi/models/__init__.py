"""Model files: loading, saving and freezing."""
