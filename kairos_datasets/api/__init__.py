"""The classes and functions that users call. They join the layers below; the package exports them."""
