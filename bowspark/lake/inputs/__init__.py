"""From what the user names as INPUT to batches of documents."""
