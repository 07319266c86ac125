"""Segmenting a scan with a trained model, checking the result and correcting it."""
