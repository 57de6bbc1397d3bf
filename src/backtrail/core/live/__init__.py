"""What is running now. It is read afresh each time and never stored."""
