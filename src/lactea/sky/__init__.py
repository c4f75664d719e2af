"""What the Sun sees, each with its likelihood."""
