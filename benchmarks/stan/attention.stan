// The attention study's GCM alone, as one would write it for rstan.
data {
  int<lower=1> S;
  int<lower=1> E;
  matrix[S, E] first;  // squared differences between stimuli and exemplars on each dimension
  matrix[S, E] second;
  vector[E] in_a;
  array[S] int<lower=0> a;
  array[S] int<lower=0> n;
}
parameters {
  real<lower=0> c;
  real<lower=0, upper=1> w;
}
model {
  matrix[S, E] similarity = exp(-(c * w) * first - (c * (1 - w)) * second);
  target += gamma_lpdf(c | 0.001, 0.001);
  target += binomial_logit_lpmf(a | n, log(similarity * in_a) - log(similarity * (1 - in_a)));
}
