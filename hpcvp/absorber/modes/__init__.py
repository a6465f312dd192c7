"""The modes that a written model's clouds settle in, and jumps between them."""
