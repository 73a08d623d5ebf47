"""What the models' heads are told about a candidate: counts from the log and from the history."""
