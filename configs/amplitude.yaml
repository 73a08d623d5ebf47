# Amplitude: the Export API's archive, unpacked. The event's name and its item property are your own: change both.
model:
  type: gru4rec
data:
  events: "**/*.json.gz"
  columns: {session: session_id, user: amplitude_id, item: event_properties.product_id, time: event_time, type: event_type}
  session_scope: user  # a session's id is the time at which it began, which visitors can share
  event_types: [Product Viewed]
output: ../runs/amplitude
