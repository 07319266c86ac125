"""Conversion between MRML nodes and the core's types."""
