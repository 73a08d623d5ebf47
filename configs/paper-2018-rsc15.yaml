# The 2018 paper's GRU4Rec, with its authors' best settings for RSC15 (Yoochoose).
model:
  type: gru4rec
  recipe: paper-2018
  loss: cross-entropy
  units: 100
  batch_size: 32
  dropout_embed: 0.1
  dropout_hidden: 0.0
  learning_rate: 0.1
  momentum: 0.0
  sample_alpha: 0.75
  logq: 1.0
data:
  events: rsc15/train.tsv.gz
  test_events: rsc15/test.tsv.gz
output: ../runs/rsc15
