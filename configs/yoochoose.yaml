# Yoochoose, RecSys Challenge 2015, as downloaded. The file has no header line.
model:
  type: gru4rec
data:
  events: yoochoose-clicks.dat
  header: [session, time, item, category]
output: ../runs/yoochoose
