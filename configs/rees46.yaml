# Rees46's shop logs, one file a month, as downloaded.
model:
  type: gru4rec
data:
  events: 20??-*.csv*
  event_types: [view]
output: ../runs/rees46
