"""pointmill beside its peers. See docs/performance.md."""
