"""Comparisons with other tools. docs/peers.md describes their environment."""
