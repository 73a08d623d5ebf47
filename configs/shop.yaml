# A shop with a catalogue, and a log of views, carts and purchases that names its users.
model:
  type: gru4rec
data:
  events: events.csv
  items: items.csv
gate:
  goal: purchase
output: ../runs/shop
