"""From a file to rows and columns of text and numbers. Knows nothing of agents or tasks."""
