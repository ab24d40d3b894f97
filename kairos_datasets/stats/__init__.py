"""Figures that describe a corpus."""
