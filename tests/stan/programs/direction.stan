// A direction between two other parameters, each with a known marginal likelihood.
data {
  int k;
}
parameters {
  simplex[3] w;
  array[2] unit_vector[3] u;
  real<lower=0, upper=1> theta;
}
model {
  k ~ binomial(10, theta);
  2 ~ binomial(4, (1 + u[2, 1]) / 2); // each element is uniform on (-1, 1)
}
