# The 2018 paper's GRU4Rec, with its authors' best settings for RetailRocket.
model:
  type: gru4rec
  recipe: paper-2018
  loss: bpr-max
  units: 224
  batch_size: 80
  dropout_embed: 0.5
  dropout_hidden: 0.05
  learning_rate: 0.05
  momentum: 0.4
  sample_alpha: 0.4
  bpreg: 1.95
  elu_param: 0.5
data:
  events: retailrocket/train.tsv.gz
  test_events: retailrocket/test.tsv.gz
output: ../runs/retailrocket
