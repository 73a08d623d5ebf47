# A complete config. Paths are relative to this file; docs/config.md lists every setting.
model:
  type: gru4rec
data:
  events: clicks.tsv.gz
output: ../runs/shop
