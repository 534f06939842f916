// A normal mean with known variance, so that everything has a closed form. The switches make variants.
data {
  int<lower=0> N;
  vector[N] y;
  real<lower=0> prior_scale;  // 0 fixes the mean at 0, and infinity makes its prior flat
  real least;
  int likelihood;
}
parameters {
  array[prior_scale > 0] real<lower=least> mu;
}
transformed parameters {
  real centre = sum(mu);
}
model {
  if (prior_scale > 0 && !is_inf(prior_scale)) mu ~ normal(0, prior_scale);
  if (likelihood) y ~ normal(centre, 1);
}
generated quantities {
  int positive = centre > 0;
  real gap = centre - mean(y);
  vector[N] log_lik;
  array[N] real y_rep = normal_rng(rep_vector(centre, N), 1);
  for (n in 1:N) log_lik[n] = normal_lpdf(y[n] | centre, 1);
}
