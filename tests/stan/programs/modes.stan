// Posteriors with several modes, in one program since each compilation takes seconds. `task` picks one.
data {
  int task;
  int K;
  int N;
  vector[N] y;
  int J;
  vector[J] weight;
  vector[J] centre;
  vector[J] scale;
  real noise;
}
parameters {
  vector[K] mu;
  vector<lower=0>[task == 2 ? K : 0] sigma;
  simplex[task == 2 ? K : 1] share;
}
model {
  if (task <= 2) { // a mixture of K normals, with known or unknown spreads and shares
    mu ~ normal(centre, scale);
    sigma ~ lognormal(log(noise), 0.5);
    share ~ dirichlet(rep_vector(2, size(share)));
    for (n in 1 : N) {
      vector[K] terms;
      for (k in 1 : K) {
        terms[k] = task == 1 ? normal_lpdf(y[n] | mu[k], noise) - log(K)
                             : normal_lpdf(y[n] | mu[k], sigma[k]) + log(share[k]);
      }
      target += log_sum_exp(terms);
    }
  } else if (task == 3) { // a prior in J parts
    vector[J] terms;
    for (j in 1 : J) {
      terms[j] = log(weight[j]) + normal_lpdf(mu | centre[j], scale[j]);
    }
    target += log_sum_exp(terms);
    y ~ normal(mu, noise);
  } else if (task == 4) { // response times with contaminants
    mu ~ normal(centre[1], scale[1]);
    for (n in 1 : N) {
      target += log_mix(0.9, normal_lpdf(y[n] | mu[1], noise), -log(60 * noise));
    }
  } else { // a gap in the prior
    mu ~ normal(centre[1], scale[1]);
    if (abs(mu[1]) < 1) reject("in the gap");
    y ~ normal(mu, noise);
  }
}
