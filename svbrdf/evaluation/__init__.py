"""The figures of methods, on materials with true maps and on real captures."""
