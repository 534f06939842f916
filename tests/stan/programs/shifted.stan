// Shifted lognormal response times. `log_lik` fails on a time below the shift, and can be made wrong.
data {
  int<lower=0> N;
  vector<lower=0>[N] rt;
  vector[N] load;
  real offset_by;
  real stretch;
}
parameters {
  real<lower=0, upper=0.2> shift;
}
model {
  rt - shift ~ lognormal(load, 1);
}
generated quantities {
  vector[N] log_lik;
  vector[N] rt_rep;
  for (n in 1:N) {
    log_lik[n] = offset_by + stretch * lognormal_lpdf(rt[n] - shift | load[n], 1);
    rt_rep[n] = shift + lognormal_rng(load[n], 1);
  }
}
