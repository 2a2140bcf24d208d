"""Makes the agent's calls fail, and watches what its clients then see."""
