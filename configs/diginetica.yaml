# Diginetica, CIKM Cup 2016, as downloaded. Its dates have no time of day, so `timeframe` orders a session.
model:
  type: gru4rec
data:
  events: train-item-views.csv
output: ../runs/diginetica
