"""Speed and accuracy measurements on public data. docs/benchmarks.md has the commands and results."""
