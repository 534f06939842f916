// Labels that can be exchanged, written in several ways. `task` picks one.
data {
  int task;
  int K;
  int N;
  vector[N] y;
}
parameters {
  array[task == 1] real mu1, mu2, mu3;
  vector[task == 1 ? 0 : K] mu;
  array[task == 2] real<lower=0, upper=1> theta;
  array[task == 3 ? K : 0] simplex[K] transition;
}
model {
  mu ~ normal(0, 10);
  if (task == 1) { // separately named means
    array[3] real means = {mu1[1], mu2[1], mu3[1]};
    means ~ normal(0, 10);
    for (n in 1 : N) {
      target += log_sum_exp(-square(y[n] - to_vector(means)) / 2) - log(3 * sqrt(2 * pi()));
    }
  } else if (task == 2) { // one weight for two components
    for (n in 1 : N) {
      target += log_mix(theta[1], normal_lpdf(y[n] | mu[1], 1), normal_lpdf(y[n] | mu[2], 1));
    }
  } else { // a hidden Markov model
    matrix[K, N] emission;
    matrix[K, K] steps;
    for (k in 1 : K) {
      transition[k] ~ dirichlet(rep_vector(1, K));
      steps[k] = transition[k]';
      emission[k] = -square(y' - mu[k]) / 2 - log(2 * pi()) / 2;
    }
    target += hmm_marginal(emission, steps, rep_vector(1.0 / K, K));
  }
}
