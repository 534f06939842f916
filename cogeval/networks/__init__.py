"""The Keras models; the only importer of TensorFlow."""
