"""`Model`: a model of choices that users write as two functions."""
