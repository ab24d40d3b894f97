"""Annotating videos with models, as the paper describes, with prompts of our own.

``inputs`` lists the videos and ``run`` hands them out. ``video`` makes the layers of one, with the help of ``prepare``,
``shots``, ``audio`` and ``descriptions``. ``storing`` adds the records to the corpus.
"""
