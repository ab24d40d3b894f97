"""The layers that come from the sound track: speech, and summaries of other sound."""
