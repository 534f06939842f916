// One person who chooses between two of four options and sees what both pay. Values learn by the delta rule.
// Their difference drives an unbiased diffusion, and their mean moves its boundary.
data {
  int<lower=0> N;
  array[N] int block;
  array[N] int<lower=1, upper=4> chosen;
  array[N] int<lower=1, upper=4> other;
  vector[N] paid; // by the chosen option, in tens of points above the mean of 45
  vector[N] forgone;
  vector<lower=0>[N] rt;
}
parameters {
  real<lower=0, upper=1> rate;
  real<lower=0> scaling;
  real<lower=0> boundary;
  real modulation;
  real<lower=0> delay; // the non-decision time
}
model {
  vector[N] drift;
  vector[N] separation;
  vector[4] value;
  for (n in 1:N) {
    if (n == 1 || block[n] != block[n - 1]) value = rep_vector(-1.75, 4); // 27.5 points
    drift[n] = scaling * (value[chosen[n]] - value[other[n]]);
    separation[n] = boundary * exp(modulation * (value[chosen[n]] + value[other[n]]) / 2);
    value[chosen[n]] += rate * (paid[n] - value[chosen[n]]);
    value[other[n]] += rate * (forgone[n] - value[other[n]]);
  }
  rate ~ beta(2, 4);
  scaling ~ lognormal(0, 1);
  boundary ~ lognormal(0.7, 0.5);
  modulation ~ normal(0, 0.2);
  delay ~ lognormal(-0.7, 0.5);
  rt ~ wiener(separation, delay, 0.5, drift);
}
