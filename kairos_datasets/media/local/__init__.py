"""Video files that the user already has."""
