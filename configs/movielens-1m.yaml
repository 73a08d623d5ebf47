# MovieLens 1M, as downloaded: no header lines, and `::` between the fields.
# To use the titles too, add `--set model.type=rare --set data.articles=movies.dat`.
model:
  type: gru4rec
data:
  events: ratings.dat
  header: [user, movie, rating, time]
  article_header: [id, title, category]
  article_encoding: latin-1
output: ../runs/movielens-1m
