// The paired t test of Rouder et al. (2009), with or without an effect.
data {
  int N;
  vector[N] y;
  int<lower=0, upper=1> effect;
}
parameters {
  array[effect] real delta;
  real<lower=0> sigma2;
}
model {
  delta ~ cauchy(0, 1 / sqrt2());
  target += -log(sigma2);
  y ~ normal(sqrt(sigma2) * sum(delta), sqrt(sigma2));
}
