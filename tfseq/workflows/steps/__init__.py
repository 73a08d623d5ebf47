"""The steps of a run, shared by `tfseq train` and the TFX components: prepare, screen, fit, review, release."""
