"""GRU4Rec: the model, its batches of lanes, and the stages that train it and its head."""
