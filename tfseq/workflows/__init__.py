"""The steps of a run: config in, files out. `tfseq train` and the TFX components call the same ones."""
