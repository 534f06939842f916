// Counts on a simplex, a matrix, names that cogeval's tables have too, and a second mode or level on request.
data {
  int<lower=0> total;
  array[3] int<lower=0> counts;
  matrix[2, 3] z;
  real tilt;  // above 0, `chain` is seen only through its square
  int nested;
  real x;
}
parameters {
  simplex[3] p;
  matrix[2, 3] theta;
  real chain;
  real<lower=0> value;
}
model {
  p ~ dirichlet([2, 2, 2]');
  value ~ gamma(2, 2);
  to_vector(theta) ~ normal(0, nested ? value : 1);
  chain ~ normal(tilt, 1);
  counts ~ multinomial(p);
  to_vector(z) ~ normal(to_vector(theta), 1);
  x ~ normal(tilt > 0 ? square(chain) : chain, 0.1);
}
generated quantities {
  array[3] int counts_rep = multinomial_rng(p, total);
  matrix[2, 3] z_rep = to_matrix(normal_rng(to_vector(theta), 1), 2, 3);
  real x_rep = normal_rng(tilt > 0 ? square(chain) : chain, 0.1);
}
