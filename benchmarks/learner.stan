// One person in a two-armed bandit: values learn by the delta rule, and choice is their softmax.
functions {
  // Before each trial, the second option's value less the first's. Both start at 0 in each block.
  vector advantage(real rate, array[] int block, array[] int choice, vector outcome) {
    vector[size(choice)] found;
    array[2] real value;
    for (n in 1:size(choice)) {
      if (n == 1 || block[n] != block[n - 1]) value = {0, 0};
      found[n] = value[2] - value[1];
      value[choice[n]] += rate * (outcome[n] - value[choice[n]]);
    }
    return found;
  }
}
data {
  int<lower=0> N;
  array[N] int block;
  array[N] int<lower=1, upper=2> choice;
  vector[N] outcome;
}
transformed data {
  array[N] int second;
  for (n in 1:N) second[n] = choice[n] - 1;
}
parameters {
  real<lower=0, upper=1> rate;
  real<lower=0> beta;
}
model {
  rate ~ beta(2, 2);
  beta ~ lognormal(-1, 1);
  second ~ bernoulli_logit(beta * advantage(rate, block, choice, outcome));
}
generated quantities {
  // One step ahead: for checks, not for simulation.
  array[N] int choice_rep = bernoulli_logit_rng(beta * advantage(rate, block, choice, outcome));
  for (n in 1:N) choice_rep[n] += 1;
}
