# All that RARE needs. docs/news.md says what the two files may hold.
model:
  type: rare
data:
  events: reads.csv
  articles: articles.csv
output: runs/news
