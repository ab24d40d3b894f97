"""Public datasets that are downloaded, imported and kept by name. Each is described by a file in ``entries``."""
