"""This machine's store of fetched videos, and of all that derives from them."""
