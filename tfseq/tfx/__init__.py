"""The TFX pipeline. Only this package imports TFX and Beam."""
