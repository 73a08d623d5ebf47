# Segment: its raw calls as JSON Lines, with the events of its e-commerce spec. Each visitor's are cut at pauses.
model:
  type: gru4rec
data:
  events: segment-logs
  columns: {user: anonymousId, item: properties.product_id, time: timestamp, type: event}
  event_types: [Product Viewed]
output: ../runs/segment
