"""The other contenders. Each runs in a process of its own, which alone imports its library."""
