# Snowplow: a warehouse's `events` table with the e-commerce plugin's columns, exported as CSV, JSON Lines or Parquet.
model:
  type: gru4rec
data:
  events: events*
  columns:
    session: domain_sessionid
    user: domain_userid
    item: "contexts_com_snowplowanalytics_snowplow_ecommerce_product_1[].id"
    time: derived_tstamp
    type: unstruct_event_com_snowplowanalytics_snowplow_ecommerce_snowplow_ecommerce_action_1.type
  event_types: [product_view]
output: ../runs/snowplow
