"""A module for each library that can decode frames."""
