"""Annotating videos with models, as the paper describes, with prompts of our own."""
