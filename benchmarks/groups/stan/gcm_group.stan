// The peer's hierarchical GCM, with every constant: two dimensions, two categories, city-block distance.
functions {
  #include people.stan
}
data {
  int<lower=1> P;
  int<lower=1> S; // stimuli
  int<lower=1> U; // distinct gaps between them, which share a similarity
  matrix[2, U] gap;
  array[2] matrix[U, S] exemplars; // how many of each category lie at each gap from each stimulus
  array[S * P] int<lower=0> chose_a; // stimulus after stimulus
  array[S * P] int<lower=0> trials;
  real<lower=0> median_c;
  array[2] int<lower=0, upper=1> centred;
}
transformed data {
  array[S * P] int chose_b;
  real log_coefficient = sum(lchoose(trials, chose_a));
  for (n in 1:(S * P)) chose_b[n] = trials[n] - chose_a[n];
  row_vector[S * P] a = to_row_vector(chose_a);
  row_vector[S * P] b = to_row_vector(chose_b);
}
parameters {
  real<lower=0> c;
  real<lower=0, upper=1> w;
  vector<lower=0>[2] spread;
  array[2] vector[P] raw;
}
model {
  vector[P] cs = exp(people_lp(raw[1], log(c), spread[1], centred[1]));
  vector[P] along = cs .* inv_logit(people_lp(raw[2], logit(w), spread[2], centred[2]));
  matrix[P, U] similarity = exp(append_col(-along, along - cs) * gap);
  vector[S * P] to_a = to_vector(similarity * exemplars[1]);
  vector[S * P] to_b = to_vector(similarity * exemplars[2]);
  target += lognormal_lpdf(c | log(median_c), 1) + gamma_lpdf(spread | 2, 2);
  target += log_coefficient + a * log(to_a) + b * log(to_b) - (a + b) * log(to_a + to_b);
}
