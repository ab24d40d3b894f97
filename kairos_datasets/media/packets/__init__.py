"""What a media file holds and when each part is shown, found without decoding it."""
