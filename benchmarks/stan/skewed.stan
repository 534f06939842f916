// Poisson rates from counts near zero, whose logarithms have long left tails.
data {
  int<lower=1> J;
  array[J] int<lower=0> y;
}
parameters {
  vector<lower=0>[J] rate;
}
model {
  target += gamma_lpdf(rate | 1, 1);
  target += poisson_lpmf(y | rate);
}
