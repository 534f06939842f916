// Cauchy locations under Cauchy priors: each posterior has no third moment.
data {
  int<lower=1> J;
  vector[J] y;
}
parameters {
  vector[J] theta;
}
model {
  target += cauchy_lpdf(theta | 0, 1);
  target += cauchy_lpdf(y | theta, 1);
}
