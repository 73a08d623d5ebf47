# MovieLens 20M and later, as downloaded. Each user's ratings are cut at pauses.
# To use the titles too, add `--set model.type=rare --set data.articles=movies.csv`.
model:
  type: gru4rec
data:
  events: ratings.csv
  article_columns: {category: genres}
output: ../runs/movielens
