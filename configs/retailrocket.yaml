# RetailRocket, as downloaded. It has no sessions, so each visitor's views are cut at pauses.
model:
  type: gru4rec
data:
  events: events.csv
  event_types: [view]
output: ../runs/retailrocket
