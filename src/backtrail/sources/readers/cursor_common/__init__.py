"""What the Cursor editor and the Cursor CLI share: tools, message shapes and `agent-transcripts`."""
