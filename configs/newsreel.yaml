# plista's CLEF NewsREEL log in the Idomaar format. It has no text, so an article is known by its reads and its site.
model:
  type: rare
data:
  events: &log newsreel_idomaar.txt
  header: &header [type, message, time, payload, ids, end]
  columns: {user: ids.userID, item: ids.itemID}
  missing_ids: [0]
  articles: *log
  article_header: *header
  article_columns: {id: ids.itemID, category: ids.domainID}
output: ../runs/newsreel
