"""A module for each kind of model server."""
