# Amazon Personalize's import files. Each user's interactions are cut at pauses.
# To use the items too, add `--set model.type=rare --set data.articles=items.csv`.
model:
  type: gru4rec
data:
  events: interactions.csv
  columns: {user: USER_ID, item: ITEM_ID, time: TIMESTAMP}
  # Of the e-commerce schema; for video the category is GENRES. Rename or remove what your schema lacks.
  article_columns: {id: ITEM_ID, text: PRODUCT_DESCRIPTION, category: CATEGORY_L1, published: CREATION_TIMESTAMP}
output: ../runs/personalize
