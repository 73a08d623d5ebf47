"""The recommenders: Keras models and the baselines that they are measured against."""
