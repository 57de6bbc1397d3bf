"""What is running now, read afresh each time, and who needs the user."""
