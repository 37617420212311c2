"""What is scored: clouds and meshes in memory, and whether two of them overlap."""
