# MIND, as downloaded. The reads are each row's history, which has an order but no times.
model:
  type: rare
data:
  events: behaviors.tsv
  header: [impression_id, user_id, impression_time, history, impressions]
  columns: {item: history}
  item_separator: " "
  articles: news.tsv
  article_header: [news_id, category, subcategory, title, abstract, url, title_entities, abstract_entities]
output: ../runs/mind
