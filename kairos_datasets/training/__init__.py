"""From a dataset's rows to the input of a Transformers model. This package imports neither torch nor Transformers."""
