"""Transcripts, notes and sessions as documents: turns of speech that keep their place in the source."""
