// The peer's hierarchy of delta-rule learners in a two-armed bandit, with every constant.
functions {
  #include people.stan
}
data {
  int<lower=1> P;
  int<lower=1> N;
  array[P + 1] int first; // each person's first trial, and then N + 1
  array[N + 1] int<lower=0, upper=1> fresh; // whether a block starts
  array[N] int<lower=1, upper=2> choice;
  vector[N] outcome;
  array[2] int<lower=0, upper=1> centred;
}
transformed data {
  array[N] int second;
  for (n in 1:N) second[n] = choice[n] - 1;
}
parameters {
  real<lower=0, upper=1> rate;
  real<lower=0> beta;
  vector<lower=0>[2] spread;
  array[2] vector[P] raw;
}
model {
  vector[P] rates = inv_logit(people_lp(raw[1], logit(rate), spread[1], centred[1]));
  vector[P] betas = exp(people_lp(raw[2], log(beta), spread[2], centred[2]));
  vector[N] log_odds;
  array[2] real value;
  real zero = 0;
  for (p in 1:P) {
    real own_rate = rates[p];
    real own_beta = betas[p];
    for (n in first[p]:(first[p + 1] - 1)) {
      int k = choice[n];
      if (fresh[n]) {
        value[1] = zero;
        value[2] = zero;
        log_odds[n] = zero;
      } else {
        log_odds[n] = own_beta * (value[2] - value[1]);
      }
      if (!fresh[n + 1]) value[k] = fma(own_rate, outcome[n] - value[k], value[k]);
    }
  }
  target += beta_lpdf(rate | 2, 2) + lognormal_lpdf(beta | -1, 1) + gamma_lpdf(spread | 2, 2);
  target += bernoulli_logit_lpmf(second | log_odds);
}
