// Many small programs in one, since each compilation takes seconds. `task` picks one.
functions {
  #include "parts/binomial.stanfunctions"
}
data {
  int task;
  int<lower=0> k;
  array[1] real shift;
  int likelihood;
}
transformed data {
  real noise = normal_rng(0, 10);
}
parameters {
  array[task <= 4] real<lower=0, upper=1> theta;
  array[(task == 5) + 2 * (task == 6)] real x;
  array[task == 7] real<lower=0> rate;
}
model {
  target += shift[1];
  if (task == 1 && likelihood) k ~ binomial(10, theta[1]);
  if (task == 2) target += tosses_lupmf(k | theta[1]);
  if (task == 3) {
    if (theta[1] > 0.3) reject("outside the model");
    k ~ binomial(10, theta[1]);
  }
  if (task == 4) theta ~ beta(0.05, 0.05);
  if (task == 5) x ~ normal(noise, 0.1);
  if (task == 6) {
    target += -sum(square(x)) - square(x[1] * x[2]);
    if (likelihood) k ~ poisson(3);
  }
  if (task == 7) rate ~ gamma(0.001, 0.001);
  if (task == 8) k ~ binomial(10, 0.5);
}
