"""The protocols for news: held-out reads, and shown lists."""
