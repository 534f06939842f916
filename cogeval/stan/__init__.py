"""The Stan toolchain, compile cache, sampling and batched log density. Knows no cognitive model."""
