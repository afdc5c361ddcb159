"""What we write, and how it stays whole when a run is killed or two run at once."""
