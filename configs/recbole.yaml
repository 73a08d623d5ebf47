# Any of RecBole's .inter files. With users and no sessions, each user's events are cut at pauses.
model:
  type: gru4rec
data:
  events: "*.inter"
output: ../runs/recbole
