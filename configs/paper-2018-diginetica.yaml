# The 2018 paper's GRU4Rec, with its authors' best settings for Diginetica.
model:
  type: gru4rec
  recipe: paper-2018
  loss: bpr-max
  units: 512
  batch_size: 128
  dropout_embed: 0.5
  dropout_hidden: 0.3
  learning_rate: 0.05
  momentum: 0.15
  sample_alpha: 0.3
  bpreg: 0.9
  elu_param: 1.0
data:
  events: diginetica/train.tsv.gz
  test_events: diginetica/test.tsv.gz
output: ../runs/diginetica
