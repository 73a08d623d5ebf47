# EB-NeRD, as downloaded. Each row of a history file has one reader's articles and times as two lists.
model:
  type: rare
data:
  events: "*/history.parquet"
  columns: {item: article_id_fixed, time: impression_time_fixed}
  articles: articles.parquet
output: ../runs/ebnerd
