# OTTO, as downloaded: one session a line, with its events in a list.
model:
  type: gru4rec
data:
  events: train.jsonl
  event_types: [clicks]
output: ../runs/otto
