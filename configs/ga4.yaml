# Google Analytics 4: the `events_YYYYMMDD` tables in BigQuery, exported as JSON Lines or Parquet.
model:
  type: gru4rec
data:
  events: events_*
  columns:
    session: "event_params[key=ga_session_id].value.int_value"
    user: user_pseudo_id
    item: "items[].item_id"
    time: event_timestamp
    type: event_name
  session_scope: user  # a session's id is the second at which it began, which visitors can share
  event_types: [view_item]
output: ../runs/ga4
