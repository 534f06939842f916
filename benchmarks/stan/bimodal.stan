// Normal means under a prior with two unequal modes.
data {
  int<lower=1> J;
  vector[J] y;
  real<lower=0> shift;
}
parameters {
  vector[J] theta;
}
model {
  target += log_mix(0.3, normal_lpdf(theta | -shift, 0.8), normal_lpdf(theta | shift, 1));
  target += normal_lpdf(y | theta, 4);
}
