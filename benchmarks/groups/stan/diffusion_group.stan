// The peer's hierarchy of diffusion.stan, with every constant.
functions {
  #include people.stan
}
data {
  int<lower=1> P;
  int<lower=1> N;
  array[P + 1] int first; // each person's first trial, and then N + 1
  array[N + 1] int<lower=0, upper=1> fresh; // whether a block starts
  array[N] int<lower=1, upper=4> chosen;
  array[N] int<lower=1, upper=4> other;
  vector[N] paid;
  vector[N] forgone;
  vector<lower=0>[N] rt;
  array[4] int<lower=0, upper=1> centred;
}
transformed data {
  vector[P] fastest;
  for (p in 1:P) fastest[p] = min(rt[first[p]:(first[p + 1] - 1)]);
}
parameters {
  real<lower=0, upper=1> rate;
  real<lower=0> scaling;
  real<lower=0> boundary;
  real modulation;
  real<lower=0> delay;
  vector<lower=0>[5] spread;
  array[4] vector[P] raw;
  // The bound spares NUTS the wall. It cuts off only zero likelihood, and the density of the delays is not
  // renormalised, so the marginal likelihood is that of the model without it.
  vector<lower=0, upper=fastest>[P] delays;
}
model {
  vector[P] rates = inv_logit(people_lp(raw[1], logit(rate), spread[1], centred[1]));
  vector[P] scalings = exp(people_lp(raw[2], log(scaling), spread[2], centred[2]));
  vector[P] log_boundaries = people_lp(raw[3], log(boundary), spread[3], centred[3]);
  vector[P] slopes = people_lp(raw[4], modulation, spread[4], centred[4]) / 2;
  array[4] real value;
  for (p in 1:P) {
    int before = first[p] - 1;
    int count = first[p + 1] - first[p];
    vector[count] ahead;
    vector[count] both;
    for (t in 1:count) {
      int n = before + t;
      if (fresh[n]) value = rep_array(-1.75, 4);
      real own = value[chosen[n]];
      real rival = value[other[n]];
      ahead[t] = own - rival;
      both[t] = own + rival;
      value[chosen[n]] = fma(rates[p], paid[n] - own, own);
      value[other[n]] = fma(rates[p], forgone[n] - rival, rival);
    }
    target += wiener_lpdf(segment(rt, first[p], count) | exp(log_boundaries[p] + slopes[p] * both),
                          delays[p], 0.5, scalings[p] * ahead);
  }
  target += lognormal_lpdf(delays | log(delay), spread[5]);
  target += beta_lpdf(rate | 2, 4) + lognormal_lpdf(scaling | 0, 1) + lognormal_lpdf(boundary | 0.7, 0.5)
            + normal_lpdf(modulation | 0, 0.2) + lognormal_lpdf(delay | -0.7, 0.5);
  // The spread of an unbounded parameter is in units of its prior's scale.
  target += gamma_lpdf(spread | 2, [2, 2, 2, 2 / 0.2, 2]');
}
