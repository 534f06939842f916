// Linear regression with its conjugate normal-inverse-gamma prior.
data {
  int<lower=1> N;
  int<lower=1> K;
  matrix[N, K] X;
  vector[N] y;
}
parameters {
  vector[K] beta;
  real<lower=0> variance;
}
model {
  target += inv_gamma_lpdf(variance | 2, 2);
  target += normal_lpdf(beta | 0, sqrt(variance));
  target += normal_id_glm_lpdf(y | X, 0, beta, sqrt(variance));
}
