"""Getting back into a session: resuming it, going to it, handing it over and exporting it."""
