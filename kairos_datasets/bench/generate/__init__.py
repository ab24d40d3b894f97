"""Writing questions from a video's annotations."""
