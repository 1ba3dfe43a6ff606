"""What a graph does with the rows of its inputs, and how much work they can ask of it."""
